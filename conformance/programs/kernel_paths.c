/* Runs the fastest kernels on fixed random input, and writes their output to stdout. With any
 * argument, it runs the portable kernels instead. */
#include <stdio.h>

#include "kernels.h"

enum { SIDE = 37, NEW_SIDE = 21, TAPS = 5 };

static uint32_t state = 1;

static int random_below(int limit) {
    state = state * 1664525 + 1013904223;
    return (int)(state >> 8) % limit;
}

static void fill(float *values, size_t size, float unit) {
    for (size_t i = 0; i < size / sizeof(float); i++) values[i] = (random_below(256) - 100) * unit;
}

static void one_round(const Kernels *kernels, int round) {
    static uint8_t pixels[SIDE * SIDE * 6], out[SIDE * SIDE * 3], grey[3][SIDE * SIDE];
    static float numbers[64], weights[NEW_SIDE * TAPS], columns[(SIDE * 3 + 8) * 8];
    static Basis basis;
    static int16_t shorts[64];
    ptrdiff_t first[NEW_SIDE];
    for (size_t i = 0; i < sizeof pixels; i++) pixels[i] = (uint8_t)random_below(256);

    basis.size = 2 + round % 7;
    fill((float *)basis.across, sizeof basis.across, 0.003f);
    fill((float *)basis.down, sizeof basis.down, 0.01f);
    fill(numbers, sizeof numbers, 1);
    kernels->inverse_dct(numbers, &basis, out, 16);
    fwrite(out, 1, 128, stdout);

    fill(numbers, sizeof numbers, 0.00005f);
    const uint64_t present = kernels->forward_dct(pixels, SIDE, numbers, shorts);
    fwrite(&present, 1, sizeof present, stdout);
    fwrite(shorts, 1, sizeof shorts, stdout);

    const int channels = round % 3 ? 1 : 3, wide = round % 5 == 0;
    fill(weights, sizeof weights, wide ? 0.0005f : 0.007f);
    for (int i = 0; i < NEW_SIDE; i++) first[i] = random_below(SIDE - TAPS + 1);
    const Filter filter = {NEW_SIDE, TAPS, first, weights};
    const Plane old = {pixels, SIDE, SIDE, channels, SIDE * channels << wide, wide};
    const Plane new = {out, NEW_SIDE, NEW_SIDE, channels, NEW_SIDE * channels};
    kernels->resample(&old, &filter, &filter, round % 2, columns, &new);
    fwrite(out, 1, sizeof out, stdout);

    const Plane rgb = {pixels, SIDE, SIDE, 3, SIDE * 3};
    Plane planes[3];
    for (int i = 0; i < 3; i++) planes[i] = (Plane){grey[i], SIDE, SIDE, 1, SIDE};
    kernels->split_colours(&rgb, planes);
    kernels->join_colours(planes, &rgb);
    fwrite(pixels, 1, sizeof pixels, stdout);
}

int main(int count, char **arguments) {
    const Kernels *fastest = avx2_kernels() ? avx2_kernels() : neon_kernels();
    const Kernels *kernels = count > 1 ? portable_kernels() : fastest;
    for (int round = 0; kernels && round < 240; round++) one_round(kernels, round);
    return !kernels;
}
