/* The kernels for 64-bit ARM, on which every CPU has NEON. */

#include "kernels.h"

#if defined(__aarch64__) || defined(_M_ARM64)

#include <arm_neon.h>

typedef struct {
    float32x4_t low, high;
} Lanes;

#define ON_HALVES(operation, a, b) (Lanes){operation(a.low, b.low), operation(a.high, b.high)}

INLINE Lanes add(Lanes a, Lanes b) { return ON_HALVES(vaddq_f32, a, b); }
INLINE Lanes subtract(Lanes a, Lanes b) { return ON_HALVES(vsubq_f32, a, b); }
INLINE Lanes multiply(Lanes a, Lanes b) { return ON_HALVES(vmulq_f32, a, b); }
INLINE Lanes spread(float value) { return (Lanes){vdupq_n_f32(value), vdupq_n_f32(value)}; }
INLINE Lanes load(const float *in) { return (Lanes){vld1q_f32(in), vld1q_f32(in + 4)}; }

INLINE void store(float *out, Lanes values) {
    vst1q_f32(out, values.low);
    vst1q_f32(out + 4, values.high);
}

INLINE Lanes load_bytes(const uint8_t *in) {
    const uint16x8_t shorts = vmovl_u8(vld1_u8(in));
    const uint32x4_t low = vmovl_u16(vget_low_u16(shorts)), high = vmovl_high_u16(shorts);
    return (Lanes){vcvtq_f32_u32(low), vcvtq_f32_u32(high)};
}

INLINE Lanes load_wide(const uint8_t *in) {
    const int16x8_t shorts = vreinterpretq_s16_u8(vld1q_u8(in));
    const int32x4_t low = vmovl_s16(vget_low_s16(shorts)), high = vmovl_high_s16(shorts);
    return (Lanes){vcvtq_f32_s32(low), vcvtq_f32_s32(high)};
}

INLINE int16x8_t rounded(Lanes values) {
    return vqmovn_high_s32(vqmovn_s32(vcvtnq_s32_f32(values.low)), vcvtnq_s32_f32(values.high));
}

INLINE void store_wide(uint8_t *out, Lanes values) {
    vst1q_u8(out, vreinterpretq_u8_s16(rounded(values)));
}

INLINE void store_bytes(uint8_t *out, Lanes values) { vst1_u8(out, vqmovun_s16(rounded(values))); }

INLINE uint64_t store_shorts(int16_t *out, const Lanes *block) {
    static const uint16_t places[8] = {1, 2, 4, 8, 16, 32, 64, 128};
    uint64_t bits = 0;
    for (int i = 0; i < 8; i++) {
        const int16x8_t row = rounded(block[i]);
        vst1q_s16(out + 8 * i, row);
        bits |= (uint64_t)vaddvq_u16(vandq_u16(vtstq_s16(row, row), vld1q_u16(places))) << 8 * i;
    }
    return bits;
}

INLINE void transpose_four(float32x4_t a, float32x4_t b, float32x4_t c, float32x4_t d,
                           float32x4_t *out) {
    const float32x4x2_t even = vzipq_f32(a, c), odd = vzipq_f32(b, d);
    for (int i = 0; i < 2; i++) {
        out[2 * i] = vzip1q_f32(even.val[i], odd.val[i]);
        out[2 * i + 1] = vzip2q_f32(even.val[i], odd.val[i]);
    }
}

INLINE void transpose(Lanes *rows) {
    float32x4_t halves[2][8];
    for (int i = 0; i < 2; i++) {
        const Lanes *four = rows + 4 * i;
        transpose_four(four[0].low, four[1].low, four[2].low, four[3].low, halves[i]);
        transpose_four(four[0].high, four[1].high, four[2].high, four[3].high, halves[i] + 4);
    }
    for (int i = 0; i < 8; i++) rows[i] = (Lanes){halves[0][i], halves[1][i]};
}

#include "kernels_body.h"

const Kernels *neon_kernels(void) { return &KERNELS; }

#else

const Kernels *neon_kernels(void) { return NULL; }

#endif
