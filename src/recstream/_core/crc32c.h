/* CRC-32C on the raw register. Callers invert the register before and after.
 *
 * This file is C because the CRC instruction needs a target attribute on each function that uses
 * it. The rest of the build can then run on any CPU of the architecture. */
#ifndef RECSTREAM_CRC32C_H
#define RECSTREAM_CRC32C_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "recstream needs a little-endian machine"
#endif

#define CRC_POLYNOMIAL 0x82F63B78u

static inline uint64_t crc_load(const uint8_t *data) {
    uint64_t word;
    memcpy(&word, data, 8);
    return word;
}

/* crc_bytes[k][b] is the register after the byte b and then k zero bytes. */
static uint32_t crc_bytes[8][256];

static uint32_t crc_portable(uint32_t crc, const uint8_t *data, size_t size) {
    for (; size >= 8; data += 8, size -= 8) {
        uint64_t word = crc_load(data) ^ crc;
        crc = 0;
        for (int k = 0; k < 8; k++) crc ^= crc_bytes[7 - k][(word >> 8 * k) & 255];
    }
    for (; size; size--) crc = crc_bytes[0][(crc ^ *data++) & 255] ^ (crc >> 8);
    return crc;
}

#if defined(__x86_64__) || defined(_M_X64)
#include <nmmintrin.h>
#define CRC_WORD(crc, word) _mm_crc32_u64(crc, word)
#define CRC_BYTE(crc, byte) _mm_crc32_u8(crc, byte)
/* From clang 14 on, the instruction is a feature of its own. "sse4.2" does not imply it if the
 * command line turns it off, as `zig cc` does. */
#if defined(__clang__) && __clang_major__ >= 14
#define CRC_FEATURES "sse4.2,crc32"
#else
#define CRC_FEATURES "sse4.2"
#endif
/* clang-cl defines _MSC_VER and not __GNUC__, but it needs the attribute as any clang does. */
#if defined(__GNUC__) || defined(__clang__)
#define CRC_TARGET __attribute__((target(CRC_FEATURES)))
#else
#define CRC_TARGET
#endif
/* __builtin_cpu_supports needs a runtime library that Microsoft's linker is not given. */
#ifdef _MSC_VER
#include <intrin.h>
static int crc_has_hardware(void) {
    int registers[4];
    __cpuid(registers, 1);
    return (registers[2] >> 20) & 1;
}
#else
static int crc_has_hardware(void) { return __builtin_cpu_supports("sse4.2") != 0; }
#endif

#elif defined(__aarch64__) && (defined(__ARM_FEATURE_CRC32) || defined(__linux__))
#ifdef __clang__
#define CRC_TARGET __attribute__((target("crc")))
#define CRC_WORD(crc, word) __builtin_arm_crc32cd((uint32_t)(crc), word)
#define CRC_BYTE(crc, byte) __builtin_arm_crc32cb(crc, byte)
#else
#include <arm_acle.h>
#define CRC_TARGET __attribute__((target("+crc")))
#define CRC_WORD(crc, word) __crc32cd((uint32_t)(crc), word)
#define CRC_BYTE(crc, byte) __crc32cb(crc, byte)
#endif
#ifdef __ARM_FEATURE_CRC32
static int crc_has_hardware(void) { return 1; }
#else
#include <sys/auxv.h>
static int crc_has_hardware(void) { return (getauxval(AT_HWCAP) & HWCAP_CRC32) != 0; }
#endif
#endif

/* The instruction takes three cycles but can start on every cycle, so long inputs run as three
 * lanes side by side. To join the lanes, a register is advanced past one lane of zeros. That step
 * is linear, so it has a table: crc_skips[tier][k][b] is the result for a register whose byte k
 * is b. */
#define CRC_TIERS 2
static const size_t crc_lanes[CRC_TIERS] = {4096, 256};
static uint32_t crc_skips[CRC_TIERS][4][256];

#ifdef CRC_WORD
static inline uint32_t crc_skip(int tier, uint64_t crc) {
    uint32_t moved = 0;
    for (int k = 0; k < 4; k++) moved ^= crc_skips[tier][k][(crc >> 8 * k) & 255];
    return moved;
}

CRC_TARGET static inline uint32_t crc_one_lane(uint64_t crc, const uint8_t *data, size_t size) {
    for (; size >= 8; data += 8, size -= 8) crc = CRC_WORD(crc, crc_load(data));
    for (; size; size--) crc = CRC_BYTE((uint32_t)crc, *data++);
    return (uint32_t)crc;
}

CRC_TARGET static uint32_t crc_hardware(uint32_t start, const uint8_t *data, size_t size) {
    uint64_t crc = start;
    for (int tier = 0; tier < CRC_TIERS; tier++) {
        const size_t lane = crc_lanes[tier];
        for (; size >= 3 * lane; data += 3 * lane, size -= 3 * lane) {
            uint64_t second = 0, third = 0;
            for (size_t i = 0; i < lane; i += 8) {
                crc = CRC_WORD(crc, crc_load(data + i));
                second = CRC_WORD(second, crc_load(data + lane + i));
                third = CRC_WORD(third, crc_load(data + 2 * lane + i));
            }
            crc = crc_skip(tier, crc_skip(tier, crc) ^ second) ^ third;
        }
    }
    return crc_one_lane(crc, data, size);
}
#else
static int crc_has_hardware(void) { return 0; }
#define crc_hardware crc_portable
#endif

/* Registers are polynomials with the bits reflected: the highest bit is the constant term. */
#define CRC_ONE 0x80000000u

static uint32_t crc_multiply(uint32_t a, uint32_t b) {
    uint32_t product = 0;
    for (; a; a <<= 1) {
        product ^= a & CRC_ONE ? b : 0;
        b = (b >> 1) ^ (b & 1 ? CRC_POLYNOMIAL : 0);
    }
    return product;
}

/* crc_squares[k] is x to the power of 2 to the k. */
static uint32_t crc_squares[64];

/* Returns the register after `bits` more zero bits. */
static uint32_t crc_shift(uint32_t crc, uint64_t bits) {
    for (int k = 0; bits && crc; k++, bits >>= 1) {
        if (bits & 1) crc = crc_multiply(crc, crc_squares[k]);
    }
    return crc;
}

/* Carry-less multiplication *folds* 16 bytes onto the 16 bytes a fixed distance ahead, without
 * changing the CRC. AVX-512 does four folds at once, which is several times faster than the CRC
 * instruction. For each distance, crc_folds has the factors for the two halves of the 16 bytes. */
#define CRC_DISTANCES 3
static const int crc_distances[CRC_DISTANCES] = {256, 64, 16};
static uint64_t crc_folds[CRC_DISTANCES][2];

#if defined(__x86_64__) && (__GNUC__ >= 9 || __clang_major__ >= 10) && !defined(_MSC_VER)
#include <immintrin.h>
#define CRC_FOLDING_TARGET __attribute__((target(CRC_FEATURES ",pclmul,avx512f,vpclmulqdq")))

static int crc_has_folding(void) {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("vpclmulqdq");
}

CRC_FOLDING_TARGET static inline __m512i crc_fold_64(__m512i from, int distance, __m512i onto) {
    const __m512i factors = _mm512_broadcast_i32x4(_mm_loadu_si128((__m128i *)crc_folds[distance]));
    const __m512i low = _mm512_clmulepi64_epi128(from, factors, 0x00);
    const __m512i high = _mm512_clmulepi64_epi128(from, factors, 0x11);
    return _mm512_ternarylogic_epi64(low, high, onto, 0x96); /* the XOR of all three */
}

CRC_FOLDING_TARGET static inline __m128i crc_fold_16(__m128i from, __m128i onto) {
    const __m128i factors = _mm_loadu_si128((__m128i *)crc_folds[2]);
    const __m128i low = _mm_clmulepi64_si128(from, factors, 0x00);
    return _mm_xor_si128(_mm_xor_si128(low, onto), _mm_clmulepi64_si128(from, factors, 0x11));
}

CRC_FOLDING_TARGET static uint32_t crc_folding(uint32_t start, const uint8_t *data, size_t size) {
    uint64_t crc = start;
    if (size >= 256) {
        __m512i lanes[4];
        for (int k = 0; k < 4; k++) lanes[k] = _mm512_loadu_si512(data + 64 * k);
        lanes[0] = _mm512_xor_si512(lanes[0], _mm512_maskz_set1_epi32(1, (int)start));
        for (data += 256, size -= 256; size >= 256; data += 256, size -= 256) {
            for (int k = 0; k < 4; k++) {
                lanes[k] = crc_fold_64(lanes[k], 0, _mm512_loadu_si512(data + 64 * k));
            }
        }
        __m512i wide = lanes[0];
        for (int k = 1; k < 4; k++) wide = crc_fold_64(wide, 1, lanes[k]);
        for (; size >= 64; data += 64, size -= 64) {
            wide = crc_fold_64(wide, 1, _mm512_loadu_si512(data));
        }
        __m128i rest = _mm512_castsi512_si128(wide);
        rest = crc_fold_16(rest, _mm512_extracti32x4_epi32(wide, 1));
        rest = crc_fold_16(rest, _mm512_extracti32x4_epi32(wide, 2));
        rest = crc_fold_16(rest, _mm512_extracti32x4_epi32(wide, 3));
        crc = CRC_WORD(CRC_WORD(0, _mm_cvtsi128_si64(rest)), _mm_extract_epi64(rest, 1));
    }
    return crc_one_lane(crc, data, size);
}
#else
static int crc_has_folding(void) { return 0; }
#define crc_folding crc_hardware
#endif

static void crc_build_tables(void) {
    crc_squares[0] = CRC_ONE >> 1;
    for (int k = 1; k < 64; k++) {
        crc_squares[k] = crc_multiply(crc_squares[k - 1], crc_squares[k - 1]);
    }
    for (int k = 0; k < CRC_DISTANCES; k++) {
        /* A product of reflected halves comes out 33 bits further on than its factor says. */
        crc_folds[k][0] = crc_shift(CRC_ONE, 8 * crc_distances[k] + 64 - 33);
        crc_folds[k][1] = crc_shift(CRC_ONE, 8 * crc_distances[k] - 33);
    }
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int k = 0; k < 8; k++) {
            for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ (crc & 1 ? CRC_POLYNOMIAL : 0);
            crc_bytes[k][byte] = crc;
        }
    }
    for (int tier = 0; tier < CRC_TIERS; tier++) {
        for (int bit = 0; bit < 32; bit++) {
            const uint32_t moved = crc_shift(1u << bit, 8 * crc_lanes[tier]);
            uint32_t *table = crc_skips[tier][bit / 8];
            const int top = 1 << bit % 8;
            for (int rest = 0; rest < top; rest++) table[top | rest] = moved ^ table[rest];
        }
    }
}

#endif
