/* The 64-bit HighwayHash, with Riegeli's key.
 *
 * `highway_body.h` has it once, in terms of four 64-bit lanes. It is compiled for each set of
 * instructions, by a file that defines those operations. */
#ifndef RECSTREAM_HIGHWAY_H
#define RECSTREAM_HIGHWAY_H

#include <stddef.h>
#include <stdint.h>

enum { HIGHWAY_PACKET = 32 };

typedef struct {
    uint64_t v0[4], v1[4], m0[4], m1[4];
} HighwayState;

typedef struct {
    /* Takes in that many whole packets. */
    void (*absorb)(HighwayState *state, const uint8_t *data, size_t packets);

    /* The hash of what `state` has taken in, and then `size` more bytes. */
    uint64_t (*finish)(const HighwayState *state, const uint8_t *data, size_t size);
} Highway;

/* Each is NULL on a CPU that cannot run it. */
const Highway *avx2_highway(void);
const Highway *neon_highway(void);
const Highway *portable_highway(void);

/* The state before any bytes. */
void highway_start(HighwayState *state);

#if defined(__GNUC__) || defined(__clang__)
#define LANE_OPERATION static inline __attribute__((always_inline))
#else
#define LANE_OPERATION static __forceinline
#endif

/* From where in the same 16 bytes `zip` takes each byte. */
#define ZIP_ORDER 3, 12, 2, 5, 14, 1, 15, 0, 11, 4, 10, 13, 9, 6, 8, 7

#endif
