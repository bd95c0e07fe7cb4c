/* For each line "START LENGTH" after the data on stdin, prints the CRC-32C from each
 * implementation. */
#include <stdio.h>

#include "crc32c.h"

static uint8_t data[1 << 16];

int main(void) {
    size_t start, length;
    if (fread(data, 1, sizeof data, stdin) != sizeof data) return 1;
    crc_build_tables();
    printf("%d\n", crc_has_hardware());
    while (scanf("%zu %zu", &start, &length) == 2) {
        printf("%u %u\n", ~crc_hardware(~0u, data + start, length),
               ~crc_portable(~0u, data + start, length));
    }
    return 0;
}
