"""Writes JSON numbers and strings without the GIL, in forms that Python's `json` reads."""

from libc.math cimport INFINITY, fabs, floor, isnan, signbit
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.stdio cimport snprintf

from recstream._core.values cimport (
    BOOL, FLOAT16, FLOAT32, FLOAT64, INT8, INT16, INT32, UINT8, UINT16, UINT32, UINT64, from_half
)

cdef const char* HEX = b"0123456789abcdef"
cdef const char* BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
cdef double SHORT = 1e15  # a double holds any integer below it, with a digit to spare


cdef void put_number(Out* out, Kind kind, const void* number) noexcept nogil:
    if kind == BOOL and (<const uint8_t*>number)[0]:
        put(out, b"true", 4)
    elif kind == BOOL:
        put(out, b"false", 5)
    elif kind == UINT64:
        put_digits(out, (<const uint64_t*>number)[0], 0)
    elif kind == FLOAT16:
        put_float(out, from_half((<const uint16_t*>number)[0]))
    elif kind == FLOAT32:
        put_float(out, (<const float*>number)[0])
    elif kind == FLOAT64:
        put_float(out, (<const double*>number)[0])
    else:
        put_integer(out, widened(kind, number))


cdef inline int64_t widened(Kind kind, const void* number) noexcept nogil:
    if kind == UINT8:
        return (<const uint8_t*>number)[0]
    if kind == UINT16:
        return (<const uint16_t*>number)[0]
    if kind == UINT32:
        return (<const uint32_t*>number)[0]
    if kind == INT8:
        return (<const int8_t*>number)[0]
    if kind == INT16:
        return (<const int16_t*>number)[0]
    return (<const int32_t*>number)[0] if kind == INT32 else (<const int64_t*>number)[0]


cdef inline void put_integer(Out* out, int64_t number) noexcept nogil:
    if number < 0:
        put_byte(out, c"-")
    put_digits(out, 0 - <uint64_t>number if number < 0 else <uint64_t>number, 0)


cdef void put_digits(Out* out, uint64_t number, int decimals) noexcept nogil:
    """Writes `number` with a decimal point before its last `decimals` digits, at most 22."""
    cdef uint8_t[32] text
    cdef int count = 0, start = sizeof(text)
    while number or count <= decimals:
        start -= 1
        text[start] = c"0" + number % 10
        number //= 10
        count += 1
        if count == decimals:
            start -= 1
            text[start] = c"."
    put(out, &text[start], sizeof(text) - start)


cdef void put_float(Out* out, double number) noexcept nogil:
    """Writes a number that parses back to exactly this double, and never to an integer."""
    cdef double whole, scale = 1
    cdef int decimals
    if isnan(number):
        put(out, b"NaN", 3)
        return
    if signbit(number):
        put_byte(out, c"-")
    number = fabs(number)
    if number == INFINITY:
        put(out, b"Infinity", 8)
        return
    # Both operands of the division are exact, so it rounds exactly as parsing the digits would.
    for decimals in range(1, 23):
        scale *= 10
        whole = floor(number * scale + 0.5)
        if whole >= SHORT:
            break
        if whole / scale == number:
            put_digits(out, <uint64_t>whole, decimals)
            return
    put_17_digits(out, number)


cdef void put_17_digits(Out* out, double number) noexcept nogil:
    cdef char[40] text
    cdef int size = snprintf(text, sizeof(text), b"%.16e", number), start = 1
    while not c"0" <= text[start] <= c"9":  # skips the decimal point, which depends on the locale
        start += 1
    put_byte(out, text[0])
    put_byte(out, c".")
    put(out, &text[start], size - start)


cdef void put_string(Out* out, const uint8_t* text, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i, done = 0
    cdef uint8_t letter
    put_byte(out, c'"')
    for i in range(size):
        letter = text[i]
        if letter >= 0x20 and letter != c'"' and letter != c"\\":
            continue
        put(out, text + done, i - done)
        done = i + 1
        put_byte(out, c"\\")
        if letter >= 0x20 or letter == c"\n":
            put_byte(out, c"n" if letter == c"\n" else letter)
        else:
            put(out, b"u00", 3)
            put_byte(out, HEX[letter >> 4])
            put_byte(out, HEX[letter & 15])
    put(out, text + done, size - done)
    put_byte(out, c'"')


cdef void put_base64(Out* out, const uint8_t* data, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t group, i, left, groups = (size + 2) // 3
    cdef uint32_t bits
    cdef uint8_t* letters
    put_byte(out, c'"')
    for group in range(groups if 4 * groups <= out.room - out.size else 0):
        left, bits, letters = size - 3 * group, 0, out.data + out.size + 4 * group
        for i in range(3):
            bits = bits << 8 | (data[3 * group + i] if i < left else 0)
        for i in range(4):
            letters[i] = BASE64[bits >> (18 - 6 * i) & 63] if i <= left else c"="
    out.size += 4 * groups
    put_byte(out, c'"')
