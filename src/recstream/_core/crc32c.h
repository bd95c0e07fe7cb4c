/* CRC-32C on the raw register: callers invert it before and after.
 *
 * This is C because the instruction needs a per-function target, which keeps the rest of the
 * build runnable on any CPU of the architecture. */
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
#ifdef _MSC_VER
#include <intrin.h>
#define CRC_TARGET
static int crc_has_hardware(void) {
    int registers[4];
    __cpuid(registers, 1);
    return (registers[2] >> 20) & 1;
}
#else
#define CRC_TARGET __attribute__((target("sse4.2")))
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
 * lanes side by side. Joining them moves a register past a lane of zeros, which is linear:
 * crc_skips[tier][k][b] is what becomes of the byte b at place k of the register. */
#define CRC_TIERS 2
#define CRC_LONGEST_LANE 4096
static const size_t crc_lanes[CRC_TIERS] = {CRC_LONGEST_LANE, 256};
static uint32_t crc_skips[CRC_TIERS][4][256];

#ifdef CRC_WORD
static inline uint32_t crc_skip(int tier, uint64_t crc) {
    uint32_t moved = 0;
    for (int k = 0; k < 4; k++) moved ^= crc_skips[tier][k][(crc >> 8 * k) & 255];
    return moved;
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
    for (; size >= 8; data += 8, size -= 8) crc = CRC_WORD(crc, crc_load(data));
    for (; size; size--) crc = CRC_BYTE((uint32_t)crc, *data++);
    return (uint32_t)crc;
}
#else
static int crc_has_hardware(void) { return 0; }
#define crc_hardware crc_portable
#endif

static void crc_build_tables(void) {
    static const uint8_t zeros[CRC_LONGEST_LANE] = {0};
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int k = 0; k < 8; k++) {
            for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ (crc & 1 ? CRC_POLYNOMIAL : 0);
            crc_bytes[k][byte] = crc;
        }
    }
    for (int tier = 0; tier < CRC_TIERS; tier++) {
        for (int bit = 0; bit < 32; bit++) {
            const uint32_t moved = crc_portable(1u << bit, zeros, crc_lanes[tier]);
            uint32_t *table = crc_skips[tier][bit / 8];
            const int top = 1 << bit % 8;
            for (int rest = 0; rest < top; rest++) table[top | rest] = moved ^ table[rest];
        }
    }
}

#endif
