/* The loops over pixels that need vector instructions.
 *
 * `kernels_body.h` implements them once, in terms of operations on eight floats. For each
 * instruction set, a C file defines those operations and then includes that body. All instruction
 * sets round in the same way, so they produce the same bytes. */
#ifndef RECSTREAM_KERNELS_H
#define RECSTREAM_KERNELS_H

#include <stddef.h>
#include <stdint.h>

/* Rows of pixels. */
typedef struct {
    uint8_t *data;
    ptrdiff_t height, width, channels;
    ptrdiff_t stride; /* bytes from one row to the next */
    /* Whether a sample is an int16_t instead of a byte. Dropping high frequencies makes edges
     * overshoot. Clipping the overshoot before resampling cancels it would darken text. */
    int wide;
} Plane;

/* Along one axis, new pixel i is a weighted sum of `taps` old ones, from `first[i]` on. */
typedef struct {
    ptrdiff_t count, taps;
    ptrdiff_t *first;
    float *weights; /* `taps` weights for each new pixel */
} Filter;

/* Turns the `size` x `size` lowest frequencies of a JPEG block into as many pixels. */
typedef struct {
    int size; /* 2 to 8 */
    float across[8][8][8]; /* by the two frequencies and the column; includes the quantiser */
    float down[8][8];      /* by the row and the frequency */
} Basis;

/* Where a JPEG stores each coefficient, by its vertical and its horizontal frequency. */
static const uint8_t ZIGZAG[8][8] = {
    {0, 1, 5, 6, 14, 15, 27, 28},     {2, 4, 7, 13, 16, 26, 29, 42},
    {3, 8, 12, 17, 25, 30, 41, 43},   {9, 11, 18, 24, 31, 40, 44, 53},
    {10, 19, 23, 32, 39, 45, 52, 54}, {20, 22, 33, 38, 46, 51, 55, 60},
    {21, 34, 37, 47, 50, 56, 59, 61}, {35, 36, 48, 49, 57, 58, 62, 63},
};

typedef struct {
    /* Reads coefficients in JPEG order, and zeroes those that it reads. It writes eight wide
     * samples to each row, whatever the block size. */
    void (*inverse_dct)(float *coefficients, const Basis *basis, uint8_t *out, ptrdiff_t stride);

    /* `scales` and `out` are indexed by horizontal and then vertical frequency. Returns a bit for
     * each non-zero coefficient. Along each axis, frequency k is too large by a factor of sqrt(2)
     * cos(k pi / 16), and every result by a further factor of 8. `scales` must undo both. */
    uint64_t (*forward_dct)(const uint8_t *in, ptrdiff_t stride, const float *scales, int16_t *out);

    /* With `transposed`, the rows that `down` produces become the columns of `out`. `columns` is
     * scratch space of 8 floats for each sample in a row of `in`, and for 8 more samples. Only `in`
     * may be wide. */
    void (*resample)(const Plane *in, const Filter *down, const Filter *across, int transposed,
                     float *columns, const Plane *out);

    /* Converts RGB to Y, Cb and Cr. The last two have half the height and width. */
    void (*split_colours)(const Plane *rgb, const Plane *planes);

    /* Converts Y, Cb and Cr planes of equal size to RGB. */
    void (*join_colours)(const Plane *planes, const Plane *rgb);
} Kernels;

/* Each function returns NULL if the CPU cannot run those kernels. */
const Kernels *avx2_kernels(void);
const Kernels *neon_kernels(void);
const Kernels *portable_kernels(void);

#if defined(__GNUC__) || defined(__clang__)
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE static __forceinline
#endif

#endif
