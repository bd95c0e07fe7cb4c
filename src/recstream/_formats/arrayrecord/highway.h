/* The 64-bit HighwayHash, with Riegeli's key.
 *
 * `highway_body.h` implements it once, in terms of operations on four 64-bit lanes. For each
 * instruction set, a C file defines those operations and then includes that body. */
#ifndef RECSTREAM_HIGHWAY_H
#define RECSTREAM_HIGHWAY_H

#include <stddef.h>
#include <stdint.h>

enum { HIGHWAY_PACKET = 32 };

typedef struct {
    uint64_t v0[4], v1[4], m0[4], m1[4];
} HighwayState;

typedef struct {
    /* Adds that many complete packets to `state`. */
    void (*absorb)(HighwayState *state, const uint8_t *data, size_t packets);

    /* Returns the hash of the bytes already added to `state`, followed by `size` more bytes. */
    uint64_t (*finish)(const HighwayState *state, const uint8_t *data, size_t size);
} Highway;

/* Each function returns NULL if the CPU cannot run that implementation. */
const Highway *avx2_highway(void);
const Highway *neon_highway(void);
const Highway *portable_highway(void);

/* Sets `state` to the initial state. */
void highway_start(HighwayState *state);

#if defined(__GNUC__) || defined(__clang__)
#define LANE_OPERATION static inline __attribute__((always_inline))
#else
#define LANE_OPERATION static __forceinline
#endif

/* For each of 16 output bytes, the index of the input byte that `zip` puts there. */
#define ZIP_ORDER 3, 12, 2, 5, 14, 1, 15, 0, 11, 4, 10, 13, 9, 6, 8, 7

#endif
