# A TFRecord frame: the payload's length (8 bytes), that length's masked CRC (4), the payload,
# and the payload's masked CRC (4). All little-endian.

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from recstream._core.crc cimport extend


cdef enum:
    FRAME_HEAD = 12
    FRAME_OVERHEAD = 16


cdef inline uint32_t masked_crc(const uint8_t* data, size_t size) noexcept nogil:
    cdef uint32_t crc = extend(0, data, size)
    return ((crc >> 15) | (crc << 17)) + 0xA282EAD8U


cdef inline void seal_frame(uint8_t* frame, uint64_t length) noexcept nogil:
    """Completes the frame around the payload at `frame + FRAME_HEAD`."""
    memcpy(frame, &length, 8)
    cdef uint32_t crc = masked_crc(frame, 8)
    memcpy(frame + 8, &crc, 4)
    crc = masked_crc(frame + FRAME_HEAD, length)
    memcpy(frame + FRAME_HEAD + length, &crc, 4)


cdef inline uint64_t length_in(const uint8_t* frame) noexcept nogil:
    cdef uint64_t length
    memcpy(&length, frame, 8)
    return length
