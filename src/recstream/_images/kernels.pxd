from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int16_t, uint8_t, uint64_t


cdef extern from "kernels.h" nogil:
    ctypedef struct Plane:
        uint8_t* data
        ptrdiff_t height, width, channels, stride
        bint wide

    ctypedef struct Filter:
        ptrdiff_t count, taps
        ptrdiff_t* first
        float* weights

    ctypedef struct Basis:
        int size
        float across[8][8][8]
        float down[8][8]

    const uint8_t ZIGZAG[8][8]

    ctypedef struct Kernels:
        void inverse_dct(float*, const Basis*, uint8_t*, ptrdiff_t) noexcept nogil
        uint64_t forward_dct(const uint8_t*, ptrdiff_t, const float*, int16_t*) noexcept nogil
        void resample(
            const Plane*, const Filter*, const Filter*, bint, float*, const Plane*
        ) noexcept nogil
        void split_colours(const Plane*, const Plane*) noexcept nogil
        void join_colours(const Plane*, const Plane*) noexcept nogil


cdef extern from "bits.h" nogil:
    uint64_t load_big_endian(const uint8_t* data)
    void store_big_endian(uint8_t* out, uint64_t word)
    int lowest_bit(uint64_t bits)


cdef const Kernels* kernels() noexcept nogil
