/* HighwayHash for 64-bit ARM, on which every CPU has NEON. */

#include "highway.h"

#if defined(__aarch64__) || defined(_M_ARM64)

#include <arm_neon.h>

typedef uint64x2_t Pair;

typedef struct {
    Pair first, second;
} Lanes;

LANE_OPERATION Pair pair_product(Pair low, Pair high) {
    return vmull_u32(vmovn_u64(low), vshrn_n_u64(high, 32));
}

LANE_OPERATION Pair pair_zip(Pair a) {
    static const uint8_t order[16] = {ZIP_ORDER};
    return vreinterpretq_u64_u8(vqtbl1q_u8(vreinterpretq_u8_u64(a), vld1q_u8(order)));
}

LANE_OPERATION Pair pair_swap(Pair a) {
    return vreinterpretq_u64_u32(vrev64q_u32(vreinterpretq_u32_u64(a)));
}

/* A negative count shifts to the right. */
LANE_OPERATION Pair pair_rotate(Pair a, int bits) {
    const uint32x4_t halves = vreinterpretq_u32_u64(a);
    return vreinterpretq_u64_u32(vorrq_u32(vshlq_u32(halves, vdupq_n_s32(bits)),
                                           vshlq_u32(halves, vdupq_n_s32(bits - 32))));
}

#define ON_PAIRS(operation, a, b) (Lanes){operation(a.first, b.first), operation(a.second, b.second)}

LANE_OPERATION Lanes add(Lanes a, Lanes b) { return ON_PAIRS(vaddq_u64, a, b); }
LANE_OPERATION Lanes flip(Lanes a, Lanes b) { return ON_PAIRS(veorq_u64, a, b); }
LANE_OPERATION Lanes product(Lanes low, Lanes high) { return ON_PAIRS(pair_product, low, high); }
LANE_OPERATION Lanes zip(Lanes a) { return (Lanes){pair_zip(a.first), pair_zip(a.second)}; }
LANE_OPERATION Lanes turn(Lanes a) { return (Lanes){pair_swap(a.second), pair_swap(a.first)}; }

LANE_OPERATION Lanes rotate(Lanes a, int bits) {
    return (Lanes){pair_rotate(a.first, bits), pair_rotate(a.second, bits)};
}

LANE_OPERATION Lanes spread(uint32_t half) {
    const Pair pair = vreinterpretq_u64_u32(vdupq_n_u32(half));
    return (Lanes){pair, pair};
}

LANE_OPERATION Lanes load(const void *in) {
    const uint8_t *bytes = in;
    return (Lanes){vreinterpretq_u64_u8(vld1q_u8(bytes)), vreinterpretq_u64_u8(vld1q_u8(bytes + 16))};
}

LANE_OPERATION void store(uint64_t *out, Lanes a) {
    vst1q_u64(out, a.first);
    vst1q_u64(out + 2, a.second);
}

#include "highway_body.h"

const Highway *neon_highway(void) { return &HIGHWAY; }

#else

const Highway *neon_highway(void) { return NULL; }

#endif
