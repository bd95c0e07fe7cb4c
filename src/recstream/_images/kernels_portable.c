/* The kernels in plain C, for any other CPU. */

#include <string.h>

#include "kernels.h"

typedef struct {
    float at[8];
} Lanes;

#define FOR_EACH_LANE(value)                                                                       \
    Lanes result;                                                                                  \
    for (int i = 0; i < 8; i++) result.at[i] = value;                                              \
    return result

INLINE Lanes spread(float value) { FOR_EACH_LANE(value); }
INLINE Lanes load(const float *in) { FOR_EACH_LANE(in[i]); }
INLINE Lanes load_bytes(const uint8_t *in) { FOR_EACH_LANE(in[i]); }
INLINE Lanes add(Lanes a, Lanes b) { FOR_EACH_LANE(a.at[i] + b.at[i]); }
INLINE Lanes subtract(Lanes a, Lanes b) { FOR_EACH_LANE(a.at[i] - b.at[i]); }
INLINE Lanes multiply(Lanes a, Lanes b) { FOR_EACH_LANE(a.at[i] * b.at[i]); }
INLINE void store(float *out, Lanes values) { memcpy(out, values.at, sizeof values.at); }

/* Rounds to the nearest integer, with ties to even. Adding 1.5 * 2^23 leaves a float with no bits
 * for a fraction. */
INLINE int32_t rounded(float value) { return (int32_t)(value + 12582912.0f) - 12582912; }

INLINE int32_t within(int32_t value, int32_t least, int32_t most) {
    return value < least ? least : value > most ? most : value;
}

INLINE Lanes load_wide(const uint8_t *in) {
    int16_t shorts[8];
    memcpy(shorts, in, sizeof shorts);
    FOR_EACH_LANE(shorts[i]);
}

INLINE void store_wide(uint8_t *out, Lanes values) {
    int16_t shorts[8];
    for (int i = 0; i < 8; i++) shorts[i] = (int16_t)within(rounded(values.at[i]), -32768, 32767);
    memcpy(out, shorts, sizeof shorts);
}

INLINE void store_bytes(uint8_t *out, Lanes values) {
    for (int i = 0; i < 8; i++) out[i] = (uint8_t)within(rounded(values.at[i]), 0, 255);
}

INLINE uint64_t store_shorts(int16_t *out, const Lanes *block) {
    uint64_t flags[8], bits = 0;
    for (int i = 0; i < 64; i++) out[i] = (int16_t)rounded(block[i / 8].at[i % 8]);
    for (int i = 0; i < 64; i++) ((uint8_t *)flags)[i] = out[i] != 0;
    for (int i = 0; i < 8; i++) bits |= flags[i] * 0x0102040810204080u >> 56 << 8 * i;
    return bits;
}

INLINE void transpose(Lanes *rows) {
    Lanes copy[8];
    memcpy(copy, rows, sizeof copy);
    for (int y = 0; y < 8; y++) {
        for (int x = 0; x < 8; x++) rows[y].at[x] = copy[x].at[y];
    }
}

#include "kernels_body.h"

const Kernels *portable_kernels(void) { return &KERNELS; }
