/* For each line "START LENGTH" after the data on stdin, prints the HighwayHash from the NEON
 * code and from the portable code. Each hashes the data in one call, and then in two. */
#include <inttypes.h>
#include <stdio.h>

#include "highway.h"

static uint8_t data[1 << 16];

static void print(const Highway *path, const uint8_t *bytes, size_t length) {
    const size_t packets = length / HIGHWAY_PACKET, whole = packets * HIGHWAY_PACKET;
    HighwayState state;
    highway_start(&state);
    printf("%" PRIu64 " ", path->finish(&state, bytes, length));
    path->absorb(&state, bytes, packets);
    printf("%" PRIu64 " ", path->finish(&state, bytes + whole, length - whole));
}

int main(void) {
    size_t start, length;
    if (fread(data, 1, sizeof data, stdin) != sizeof data || !neon_highway()) return 1;
    while (scanf("%zu %zu", &start, &length) == 2) {
        print(neon_highway(), data + start, length);
        print(portable_highway(), data + start, length);
        printf("\n");
    }
    return 0;
}
