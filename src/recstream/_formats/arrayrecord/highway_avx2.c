/* HighwayHash for x86-64 CPUs with AVX2. The rest of the build does not require AVX2. */

#include "highway.h"

#if defined(__x86_64__) || defined(_M_X64)

#include <string.h>

#include "../../_core/avx2.h"

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2"))), apply_to = function)
#elif defined(__GNUC__)
#pragma GCC push_options
#pragma GCC target("avx2")
#endif

typedef __m256i Lanes;

#define add _mm256_add_epi64
#define flip _mm256_xor_si256

LANE_OPERATION Lanes load(const void *in) { return _mm256_loadu_si256((const Lanes *)in); }
LANE_OPERATION void store(void *out, Lanes a) { _mm256_storeu_si256((Lanes *)out, a); }
LANE_OPERATION Lanes spread(uint32_t half) { return _mm256_set1_epi32((int)half); }

LANE_OPERATION Lanes product(Lanes low, Lanes high) {
    return _mm256_mul_epu32(low, _mm256_srli_epi64(high, 32));
}

LANE_OPERATION Lanes zip(Lanes a) {
    static const uint8_t order[32] = {ZIP_ORDER, ZIP_ORDER};
    return _mm256_shuffle_epi8(a, load(order));
}

LANE_OPERATION Lanes turn(Lanes a) {
    return _mm256_permutevar8x32_epi32(a, _mm256_setr_epi32(5, 4, 7, 6, 1, 0, 3, 2));
}

LANE_OPERATION Lanes rotate(Lanes a, int bits) {
    return _mm256_or_si256(_mm256_sllv_epi32(a, spread(bits)),
                           _mm256_srlv_epi32(a, spread(32 - bits)));
}

#include "highway_body.h"

#if defined(__clang__)
#pragma clang attribute pop
#elif defined(__GNUC__)
#pragma GCC pop_options
#endif

const Highway *avx2_highway(void) { return HAS_AVX2 ? &HIGHWAY : NULL; }

#else

const Highway *avx2_highway(void) { return NULL; }

#endif
