/* The compiler-specific operations needed for reading and writing bits. */
#ifndef RECSTREAM_BITS_H
#define RECSTREAM_BITS_H

#include <stdint.h>
#include <string.h>

#if defined(__GNUC__) || defined(__clang__)
#define swap_bytes __builtin_bswap64
#define lowest_bit __builtin_ctzll
#else
#include <intrin.h>
#define swap_bytes _byteswap_uint64
static inline int lowest_bit(uint64_t bits) {
    unsigned long place;
    _BitScanForward64(&place, bits);
    return (int)place;
}
#endif

static inline uint64_t load_big_endian(const uint8_t *in) {
    uint64_t word;
    memcpy(&word, in, 8);
    return swap_bytes(word);
}

static inline void store_big_endian(uint8_t *out, uint64_t word) {
    word = swap_bytes(word);
    memcpy(out, &word, 8);
}

#endif
