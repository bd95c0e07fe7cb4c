/* HighwayHash in plain C, for any little-endian CPU. */

#include "highway.h"

#include <string.h>

typedef struct {
    uint64_t at[4];
} Lanes;

#define EACH_LANE(value)                                                                           \
    Lanes result;                                                                                  \
    for (int i = 0; i < 4; i++) result.at[i] = (value);                                            \
    return result

LANE_OPERATION uint64_t swapped(uint64_t lane) { return lane << 32 | lane >> 32; }

LANE_OPERATION uint64_t rotated(uint32_t half, int bits) {
    return (uint32_t)(half << bits | half >> (32 - bits));
}

/* Returns byte `to` of lane `i` of `zip(a)`, shifted into position. */
LANE_OPERATION uint64_t zipped(Lanes a, int i, int to) {
    static const uint8_t order[16] = {ZIP_ORDER};
    const int from = order[i % 2 * 8 + to];
    return (a.at[i / 2 * 2 + from / 8] >> from % 8 * 8 & 0xFF) << to * 8;
}

#define ZIPPED(i)                                                                                  \
    zipped(a, i, 0) | zipped(a, i, 1) | zipped(a, i, 2) | zipped(a, i, 3) | zipped(a, i, 4) |      \
        zipped(a, i, 5) | zipped(a, i, 6) | zipped(a, i, 7)

LANE_OPERATION Lanes zip(Lanes a) { return (Lanes){{ZIPPED(0), ZIPPED(1), ZIPPED(2), ZIPPED(3)}}; }
LANE_OPERATION Lanes add(Lanes a, Lanes b) { EACH_LANE(a.at[i] + b.at[i]); }
LANE_OPERATION Lanes flip(Lanes a, Lanes b) { EACH_LANE(a.at[i] ^ b.at[i]); }
LANE_OPERATION Lanes turn(Lanes a) { EACH_LANE(swapped(a.at[i ^ 2])); }
LANE_OPERATION Lanes spread(uint32_t half) { EACH_LANE((uint64_t)half << 32 | half); }

LANE_OPERATION Lanes product(Lanes low, Lanes high) {
    EACH_LANE((low.at[i] & 0xFFFFFFFF) * (high.at[i] >> 32));
}

LANE_OPERATION Lanes rotate(Lanes a, int bits) {
    EACH_LANE(rotated((uint32_t)(a.at[i] >> 32), bits) << 32 | rotated((uint32_t)a.at[i], bits));
}

LANE_OPERATION Lanes load(const void *in) {
    Lanes result;
    memcpy(result.at, in, sizeof result.at);
    return result;
}

LANE_OPERATION void store(uint64_t *out, Lanes a) { memcpy(out, a.at, sizeof a.at); }

#include "highway_body.h"

const Highway *portable_highway(void) { return &HIGHWAY; }

void highway_start(HighwayState *state) {
    static const uint64_t m0[4] = {0xdbe6d5d5fe4cce2f, 0xa4093822299f31d0, 0x13198a2e03707344,
                                   0x243f6a8885a308d3};
    static const uint64_t m1[4] = {0x3bd39e10cb0ef593, 0xc0acf169b5f18a8c, 0xbe5466cf34e90c6c,
                                   0x452821e638d01377};
    const Lanes key = load("Riegeli/records\nRiegeli/records\n");
    for (int i = 0; i < 4; i++) {
        state->m0[i] = m0[i];
        state->m1[i] = m1[i];
        state->v0[i] = m0[i] ^ key.at[i];
        state->v1[i] = m1[i] ^ swapped(key.at[i]);
    }
}
