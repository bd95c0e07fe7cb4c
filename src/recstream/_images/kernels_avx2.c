/* The kernels for x86-64 CPUs with AVX2. The rest of the build does not require AVX2. */

#include "kernels.h"

#if defined(__x86_64__) || defined(_M_X64)

#include <string.h>

#include "../_core/avx2.h"

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2"))), apply_to = function)
#elif defined(__GNUC__)
#pragma GCC push_options
#pragma GCC target("avx2")
#endif

typedef __m256 Lanes;

#define spread _mm256_set1_ps
#define load _mm256_loadu_ps
#define store _mm256_storeu_ps
#define add _mm256_add_ps
#define subtract _mm256_sub_ps
#define multiply _mm256_mul_ps

INLINE Lanes load_bytes(const uint8_t *in) {
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)in)));
}

INLINE Lanes load_wide(const uint8_t *in) {
    return _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(_mm_loadu_si128((const __m128i *)in)));
}

INLINE __m128i rounded(Lanes values) {
    const __m256i whole = _mm256_cvtps_epi32(values);
    return _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
}

INLINE void store_wide(uint8_t *out, Lanes values) {
    _mm_storeu_si128((__m128i *)out, rounded(values));
}

INLINE void store_bytes(uint8_t *out, Lanes values) {
    const __m128i shorts = rounded(values);
    _mm_storel_epi64((__m128i *)out, _mm_packus_epi16(shorts, shorts));
}

/* Packing works on the halves of a vector, and this puts its results back in order. */
#define IN_ORDER(packed) _mm256_permute4x64_epi64(packed, 0xD8)

INLINE uint64_t store_shorts(int16_t *out, const Lanes *block) {
    __m256i pairs[4];
    uint64_t zeros = 0;
    for (int i = 0; i < 4; i++) {
        const __m256i first = _mm256_cvtps_epi32(block[2 * i]);
        pairs[i] = IN_ORDER(_mm256_packs_epi32(first, _mm256_cvtps_epi32(block[2 * i + 1])));
        _mm256_storeu_si256((__m256i *)out + i, pairs[i]);
    }
    for (int i = 0; i < 2; i++) {
        const __m256i bytes = IN_ORDER(_mm256_packs_epi16(pairs[2 * i], pairs[2 * i + 1]));
        const __m256i is_zero = _mm256_cmpeq_epi8(bytes, _mm256_setzero_si256());
        zeros |= (uint64_t)(uint32_t)_mm256_movemask_epi8(is_zero) << 32 * i;
    }
    return ~zeros;
}

INLINE void transpose(Lanes *rows) {
    Lanes twos[8], fours[8];
    for (int i = 0; i < 8; i += 2) {
        twos[i] = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
        twos[i + 1] = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
    }
    for (int i = 0; i < 4; i++) {
        const int from = i / 2 * 4 + i % 2;
        fours[2 * i] = _mm256_shuffle_ps(twos[from], twos[from + 2], 0x44);
        fours[2 * i + 1] = _mm256_shuffle_ps(twos[from], twos[from + 2], 0xEE);
    }
    for (int i = 0; i < 4; i++) {
        rows[i] = _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x31);
    }
}

#include "kernels_body.h"

#if defined(__clang__)
#pragma clang attribute pop
#elif defined(__GNUC__)
#pragma GCC pop_options
#endif

const Kernels *avx2_kernels(void) { return HAS_AVX2 ? &KERNELS : NULL; }

#else

const Kernels *avx2_kernels(void) { return NULL; }

#endif
