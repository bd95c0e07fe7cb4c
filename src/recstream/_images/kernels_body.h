/* The kernels of `kernels.h`. The file that includes this must first define `Lanes` and its
 * operations. */

#include <string.h>

#define EIGHT(i) for (int i = 0; i < 8; i++)
#define LESSER(a, b) ((a) < (b) ? (a) : (b))

INLINE Lanes add_product(Lanes sum, float factor, Lanes values) {
    return add(sum, multiply(spread(factor), values));
}

/* Callers pass a constant `size`, so that every loop is unrolled. */
INLINE void inverse_dct_of(int size, float *coefficients, const Basis *basis, uint8_t *out,
                           ptrdiff_t stride) {
    Lanes rows[8];
    for (int u = 0; u < size; u++) {
        rows[u] = multiply(spread(coefficients[ZIGZAG[u][0]]), load(basis->across[u][0]));
        for (int v = 1; v < size; v++) {
            rows[u] = add_product(rows[u], coefficients[ZIGZAG[u][v]], load(basis->across[u][v]));
        }
    }
    for (int k = 0; k <= ZIGZAG[size - 1][size - 1]; k += 8) store(coefficients + k, spread(0));
    /* A row and its mirror image differ only in the sign of the odd frequencies. */
    for (int y = 0; 2 * y < size; y++) {
        Lanes even = add(rows[0], spread(128)), odd = spread(0);
        for (int u = 2; u < size; u += 2) even = add_product(even, basis->down[y][u], rows[u]);
        for (int u = 1; u < size; u += 2) odd = add_product(odd, basis->down[y][u], rows[u]);
        store_wide(out + y * stride, add(even, odd));
        if (2 * y + 1 < size) store_wide(out + (size - 1 - y) * stride, subtract(even, odd));
    }
}

static void inverse_dct(float *coefficients, const Basis *basis, uint8_t *out, ptrdiff_t stride) {
    switch (basis->size) {
    case 2: inverse_dct_of(2, coefficients, basis, out, stride); break;
    case 3: inverse_dct_of(3, coefficients, basis, out, stride); break;
    case 4: inverse_dct_of(4, coefficients, basis, out, stride); break;
    case 5: inverse_dct_of(5, coefficients, basis, out, stride); break;
    case 6: inverse_dct_of(6, coefficients, basis, out, stride); break;
    case 7: inverse_dct_of(7, coefficients, basis, out, stride); break;
    default: inverse_dct_of(8, coefficients, basis, out, stride);
    }
}

/* The scaled DCT of Arai, Agui and Nakajima, down eight columns at once. */
INLINE void dct_down(Lanes *x) {
    Lanes sums[4], gaps[4];
    for (int i = 0; i < 4; i++) {
        sums[i] = add(x[i], x[7 - i]);
        gaps[i] = subtract(x[i], x[7 - i]);
    }
    const Lanes outer = add(sums[0], sums[3]), inner = add(sums[1], sums[2]);
    const Lanes slope = subtract(sums[0], sums[3]);
    const Lanes bend = multiply(add(subtract(sums[1], sums[2]), slope), spread(0.70710678f));
    x[0] = add(outer, inner), x[4] = subtract(outer, inner);
    x[2] = add(slope, bend), x[6] = subtract(slope, bend);

    const Lanes near = add(gaps[3], gaps[2]), far = add(gaps[1], gaps[0]);
    const Lanes middle = multiply(add(gaps[2], gaps[1]), spread(0.70710678f));
    const Lanes shared = multiply(subtract(near, far), spread(0.38268343f));
    const Lanes low = add_product(shared, 1.30656296f, far);
    const Lanes high = add_product(shared, 0.54119610f, near);
    const Lanes plus = add(gaps[0], middle), minus = subtract(gaps[0], middle);
    x[1] = add(plus, low), x[7] = subtract(plus, low);
    x[5] = add(minus, high), x[3] = subtract(minus, high);
}

static uint64_t forward_dct(const uint8_t *in, ptrdiff_t stride, const float *scales,
                            int16_t *out) {
    Lanes block[8];
    EIGHT(y) block[y] = load_bytes(in + y * stride);
    dct_down(block);
    block[0] = subtract(block[0], spread(8 * 128));
    transpose(block);
    dct_down(block);
    EIGHT(v) block[v] = multiply(block[v], load(scales + 8 * v));
    return store_shorts(out, block);
}

/* Computes eight new rows from row `top` on, for `count` columns (at most eight) from `x` on. They
 * are stored by column, so that the horizontal filter is also a sum of whole vectors. */
INLINE void filter_down(const Plane *in, int wide, const Filter *down, ptrdiff_t top, ptrdiff_t x,
                        ptrdiff_t count, float *columns) {
    Lanes sums[8];
    const uint8_t *rows[8];
    const float *weights[8];
    EIGHT(i) {
        const ptrdiff_t y = LESSER(top + i, down->count - 1);
        sums[i] = spread(0);
        rows[i] = in->data + down->first[y] * in->stride;
        weights[i] = down->weights + y * down->taps;
    }
    for (ptrdiff_t tap = 0, at = x << wide; tap < down->taps; tap++, at += in->stride) {
        EIGHT(i) {
            uint8_t few[16] = {0};
            const uint8_t *from = rows[i] + at;
            if (count < 8) from = memcpy(few, from, count << wide);
            const Lanes samples = wide ? load_wide(from) : load_bytes(from);
            sums[i] = add_product(sums[i], weights[i][tap], samples);
        }
    }
    transpose(sums);
    EIGHT(i) store(columns + 8 * (x + i), sums[i]);
}

/* Computes one channel of the eight new columns from `left` on. */
INLINE void filter_across(const float *columns, const Filter *across, ptrdiff_t channels,
                          ptrdiff_t left, Lanes *sums) {
    const float *starts[8], *weights[8];
    EIGHT(i) {
        const ptrdiff_t x = LESSER(left + i, across->count - 1);
        sums[i] = spread(0);
        starts[i] = columns + 8 * channels * across->first[x];
        weights[i] = across->weights + x * across->taps;
    }
    for (ptrdiff_t tap = 0; tap < across->taps; tap++) {
        const ptrdiff_t at = 8 * channels * tap;
        EIGHT(i) sums[i] = add_product(sums[i], weights[i][tap], load(starts[i] + at));
    }
}

/* Stores `tile` in one channel of `out`, clipped to the size of `out`. */
INLINE void put_tile(const Lanes *tile, const Plane *out, ptrdiff_t top, ptrdiff_t left,
                     ptrdiff_t channel) {
    const ptrdiff_t height = LESSER(8, out->height - top), width = LESSER(8, out->width - left);
    const ptrdiff_t stride = out->stride, channels = out->channels;
    uint8_t *corner = out->data + top * stride + left * channels + channel;
    if (height == 8 && width == 8 && channels == 1) {
        EIGHT(y) store_bytes(corner + y * stride, tile[y]);
        return;
    }
    uint8_t bytes[8][8];
    EIGHT(y) store_bytes(bytes[y], tile[y]);
    for (ptrdiff_t y = 0; y < height; y++) {
        for (ptrdiff_t x = 0; x < width; x++) corner[y * stride + x * channels] = bytes[y][x];
    }
}

static void resample(const Plane *source, const Filter *vertical, const Filter *horizontal,
                     int transposed, float *columns, const Plane *target) {
    /* Local copies let the compiler see that no store changes them. */
    const Plane in = *source, out = *target;
    const Filter down = *vertical, across = *horizontal;
    const ptrdiff_t row_size = in.width * in.channels;
    for (ptrdiff_t top = 0; top < down.count; top += 8) {
        if (row_size < 8) filter_down(&in, in.wide, &down, top, 0, row_size, columns);
        for (ptrdiff_t next = 0; row_size >= 8 && next < row_size; next += 8) {
            const ptrdiff_t x = LESSER(next, row_size - 8);
            if (in.wide) {
                filter_down(&in, 1, &down, top, x, 8, columns);
            } else {
                filter_down(&in, 0, &down, top, x, 8, columns);
            }
        }
        for (ptrdiff_t left = 0; left < across.count; left += 8) {
            for (ptrdiff_t channel = 0; channel < in.channels; channel++) {
                Lanes tile[8];
                filter_across(columns + 8 * channel, &across, in.channels, left, tile);
                if (!transposed) transpose(tile);
                put_tile(tile, &out, transposed ? left : top, transposed ? top : left, channel);
            }
        }
    }
}

/* The colour conversions are JFIF's, with factors in 65,536ths. Compilers vectorise these loops. */

#define STRETCH 512 /* pixels */

/* Returns the high half of a product, for which there is a vector instruction. */
INLINE uint16_t part(uint16_t value, uint16_t factor) {
    return (uint16_t)((uint32_t)value * factor >> 16);
}

/* Converts `count` pixels in each of two rows. If `count` is odd, the last pixel is used twice. */
INLINE void split_stretch(const uint8_t *const *rows, ptrdiff_t count, uint8_t *const *luma,
                          uint8_t *cb, uint8_t *cr) {
    uint8_t apart[2][3][STRETCH + 32];
    uint16_t means[3][STRETCH / 2]; /* in 256ths, as all sums here are */
    const ptrdiff_t pairs = (count + 1) / 2;
    for (int y = 0; y < 2; y++) {
        const uint8_t *row = rows[y];
        uint8_t *out = luma[y], *r = apart[y][0], *g = apart[y][1], *b = apart[y][2];
        for (ptrdiff_t x = 0; x < count; x++) {
            r[x] = row[3 * x], g[x] = row[3 * x + 1], b[x] = row[3 * x + 2];
        }
        r[count] = r[count - 1], g[count] = g[count - 1], b[count] = b[count - 1];
        for (ptrdiff_t x = 0; x < count; x++) {
            const uint16_t sum =
                part(r[x] << 8, 19595) + part(g[x] << 8, 38470) + part(b[x] << 8, 7471) + 129;
            out[x] = (uint8_t)(sum >> 8);
        }
    }
    for (int c = 0; c < 3; c++) {
        const uint8_t *upper = apart[0][c], *lower = apart[1][c];
        for (ptrdiff_t x = 0; x < pairs; x++) {
            means[c][x] = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]) << 6;
        }
    }
    for (ptrdiff_t x = 0; x < pairs; x++) {
        const uint16_t r = means[0][x], g = means[1][x], b = means[2][x];
        const uint16_t middle = 128 * 256 + 127; /* rounds, and keeps 255.5 at 255 */
        cb[x] = (uint8_t)((uint16_t)(middle + b / 2 - part(r, 11059) - part(g, 21709)) >> 8);
        cr[x] = (uint8_t)((uint16_t)(middle + r / 2 - part(g, 27439) - part(b, 5329)) >> 8);
    }
}

static void split_colours(const Plane *rgb, const Plane *planes) {
    for (ptrdiff_t y = 0; y < rgb->height; y += 2) {
        const ptrdiff_t next = LESSER(y + 1, rgb->height - 1);
        for (ptrdiff_t x = 0; x < rgb->width; x += STRETCH) {
            const uint8_t *rows[2] = {rgb->data + y * rgb->stride + 3 * x,
                                      rgb->data + next * rgb->stride + 3 * x};
            uint8_t *luma[2] = {planes[0].data + y * planes[0].stride + x,
                                planes[0].data + next * planes[0].stride + x};
            split_stretch(rows, LESSER(STRETCH, rgb->width - x), luma,
                          planes[1].data + y / 2 * planes[1].stride + x / 2,
                          planes[2].data + y / 2 * planes[2].stride + x / 2);
        }
    }
}

INLINE uint8_t level(int32_t scaled) {
    return (uint8_t)(scaled < 0 ? 0 : LESSER(scaled >> 16, 255));
}

static void join_colours(const Plane *planes, const Plane *rgb) {
    const ptrdiff_t width = rgb->width;
    for (ptrdiff_t y = 0; y < rgb->height; y++) {
        const uint8_t *grey = planes[0].data + y * planes[0].stride;
        const uint8_t *cb = planes[1].data + y * planes[1].stride;
        const uint8_t *cr = planes[2].data + y * planes[2].stride;
        uint8_t *out = rgb->data + y * rgb->stride;
        for (ptrdiff_t x = 0; x < width; x++) {
            const int32_t base = (grey[x] << 16) + 32768, blue = cb[x] - 128, red = cr[x] - 128;
            out[3 * x] = level(base + 91881 * red);
            out[3 * x + 1] = level(base - 22554 * blue - 46802 * red);
            out[3 * x + 2] = level(base + 116130 * blue);
        }
    }
}

static const Kernels KERNELS = {inverse_dct, forward_dct, resample, split_colours, join_colours};
