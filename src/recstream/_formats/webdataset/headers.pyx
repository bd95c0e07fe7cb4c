"""Tar headers: creates them without a key, adds the key, lists them for DALI, and parses them.

The key is added in the I/O thread.
"""

from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t
from libc.string cimport memchr, memcmp, memcpy, memmove, strchr, strlen

from recstream._core.block cimport Block
from recstream._core.values cimport INT64
from recstream._formats.webdataset.text cimport Out, put, put_byte, put_number

cdef enum:
    # The offset of each header field, and the number of digits that recstream writes.
    MODE = 100
    SIZE = 124
    CHECKSUM = 148
    TYPE = 156
    MAGIC = 257
    OWNER = 265
    GROUP = 297
    PREFIX = 345
    PREFIX_SIZE = 155
    SIZE_DIGITS = 11
    CHECKSUM_DIGITS = 6
    KEY_DIGITS = 9
    LONGEST_KEY = 31

LARGEST_MEMBER = 8**11 - 1
# Where a member's name came from: another tool (FOREIGN), a field with that exact name (CHOSEN), or
# recstream, which derived it from a field's name and type (MADE_UP). The header's owner and group
# record this, for a reader that has no manifest.
FOREIGN, CHOSEN, MADE_UP = range(3)

cdef bytes US = b"recstream\0"


def blank_header(str suffix, bint is_chosen):
    """Returns the header of an empty member whose name is a dot followed by `suffix`."""
    header = bytearray(BLOCK)
    name = f".{suffix}".encode("ascii")
    if len(name) > MODE - LONGEST_KEY:
        raise ValueError("the suffix leaves no room for a key")
    numbers = b"0000644\0" + b"0000000\0" * 2 + b"00000000000\0" * 2 + b" " * 8 + b"0"
    for at, text in [(0, name), (MODE, numbers), (MAGIC, b"ustar\x0000"), (OWNER, US)]:
        header[at:at + len(text)] = text
    if not is_chosen:
        header[GROUP:GROUP + len(US)] = US
    header[CHECKSUM:CHECKSUM + 7] = b"%06o\0" % sum(header)
    return bytes(header)


cdef void put_header(uint8_t* out, const uint8_t* blank, uint64_t size) noexcept nogil:
    memcpy(out, blank, BLOCK)
    add_to_checksum(out, put_octal(out + SIZE, SIZE_DIGITS, size))


def give_keys(Block block not None, Py_ssize_t start, Py_ssize_t stop, bytes prefix, number):
    """Adds a key to the members of each sample: `prefix`, then a counter that starts at `number`.
    """
    cdef bytearray text = bytearray(prefix + b"%0*d" % (KEY_DIGITS, number))
    cdef uint8_t* key = text
    cdef Py_ssize_t index, size = len(text)
    cdef Py_ssize_t longer = min(stop, start + 10 ** <object>(size - len(prefix)) - number)
    cdef Py_ssize_t at = block.offset(start)
    if size > LONGEST_KEY or stop > block.count:
        raise ValueError("the key is too long, or the block too short")
    for index in range(start, longer):
        while at < block.ends[-index - 1]:
            at += give_key(block.data + at, key, size)
        count_on(key, size)
    if longer < stop:
        give_keys(block, longer, stop, prefix, number + longer - start)


cdef inline Py_ssize_t give_key(uint8_t* header, const uint8_t* key, Py_ssize_t size) noexcept:
    """Puts `key` before one member's name. Returns the member's size, with header and padding."""
    cdef Py_ssize_t i
    cdef uint64_t total = 0
    memmove(header + size, header, MODE - LONGEST_KEY)
    for i in range(size):
        header[i] = key[i]
        total += key[i]
    add_to_checksum(header, total)
    return BLOCK + padded(octal(header + SIZE, SIZE_DIGITS))


cdef inline void count_on(uint8_t* key, Py_ssize_t size) noexcept:
    while size > 1 and key[size - 1] == c"9":
        size -= 1
        key[size] = c"0"
    key[size - 1] += 1


def dali_lines(Block block not None, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t offset):
    """Returns DALI's index lines for samples that `give_keys` has named.

    The first sample starts at `offset` in its tar.
    """
    cdef Out out = Out(NULL, 0, 0)
    put_lines(&out, block, start, stop, offset)
    cdef bytearray lines = bytearray(out.size)
    out = Out(lines, 0, out.size)
    put_lines(&out, block, start, stop, offset)
    return lines


cdef int put_lines(
    Out* out, Block block, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t offset
) except -1:
    cdef Py_ssize_t index, end, first = block.offset(start), at = first
    for index in range(start, stop):
        end = block.offset(index + 1)
        while at < end:
            at += put_words(out, block.data + at, offset + at - first + BLOCK)
            put_byte(out, c" " if at < end else c"\n")
    return 0


cdef Py_ssize_t put_words(Out* out, const uint8_t* header, int64_t data_at) noexcept:
    """Writes a member's suffix, offset, size and name. Returns its size with header and padding."""
    cdef const char* name = <const char*>header
    cdef const char* suffix = strchr(name, c".") + 1
    cdef int64_t size = octal(header + SIZE, SIZE_DIGITS)
    # A name that fills its field has no NUL.
    cdef Py_ssize_t length = min(strlen(name), <size_t>MODE)
    put(out, suffix, name + length - suffix)
    put_byte(out, c" ")
    put_number(out, INT64, &data_at)
    put_byte(out, c" ")
    put_number(out, INT64, &size)
    put_byte(out, c" ")
    put(out, name, length)
    return BLOCK + padded(size)


cdef inline void add_to_checksum(uint8_t* header, uint64_t more) noexcept nogil:
    put_octal(header + CHECKSUM, CHECKSUM_DIGITS, octal(header + CHECKSUM, CHECKSUM_DIGITS) + more)


cdef inline uint64_t put_octal(uint8_t* out, int digits, uint64_t number) noexcept nogil:
    """Writes `number` in octal, and returns the sum of the digits."""
    cdef uint64_t total = 0
    cdef int i
    for i in range(digits - 1, -1, -1):
        out[i] = c"0" + (number & 7)
        total += number & 7
        number >>= 3
    return total


cdef inline uint64_t octal(const uint8_t* text, int digits) noexcept nogil:
    cdef uint64_t number = 0
    cdef int i
    for i in range(digits):
        number = number << 3 | (text[i] & 7)
    return number


def header_at(bytes data not None, Py_ssize_t start):
    """Returns the name, size, type and name origin in the header at `start`, or None if invalid."""
    if not 0 <= start <= len(data) - BLOCK:
        return None
    cdef const uint8_t* header = <const uint8_t*>data + start
    cdef long long size = number_in(header + SIZE, 12)
    if size < 0 or not passes_checksum(header):
        return None
    name = text_in(header, MODE)
    if header[PREFIX] and memcmp(header + MAGIC, b"ustar\0", 6) == 0:  # GNU tar stores times there
        name = f"{text_in(header + PREFIX, PREFIX_SIZE)}/{name}"
    namer = FOREIGN
    if memcmp(header + OWNER, <const char*>US, len(US)) == 0:
        namer = CHOSEN if header[GROUP] == 0 else MADE_UP
    return name, size, chr(header[TYPE]), namer


cdef bint passes_checksum(const uint8_t* header) noexcept:
    """The checksum field itself counts as spaces. Some old tools summed signed bytes."""
    cdef int i, total = 8 * c" ", high = 0
    for i in range(BLOCK):
        total += header[i]
        high += header[i] >> 7
    for i in range(CHECKSUM, TYPE):
        total -= header[i]
    return number_in(header + CHECKSUM, 8) in (total, total - 256 * high)


cdef long long number_in(const uint8_t* field, int size) noexcept:
    """Parses space-padded octal, or GNU's binary form for large numbers. Returns -1 if invalid."""
    cdef long long number = 0
    cdef int i = 0
    if field[0] == 0x80:
        for i in range(1, size):
            if number >> 54:
                return -1
            number = number << 8 | field[i]
        return number
    while i < size and field[i] == c" ":
        i += 1
    while i < size and c"0" <= field[i] <= c"7":
        number = number << 3 | (field[i] & 7)
        i += 1
    return number if i == size or field[i] in (0, c" ") else -1


cdef str text_in(const uint8_t* field, Py_ssize_t size):
    cdef const uint8_t* end = <const uint8_t*>memchr(field, 0, size)
    size = size if end == NULL else end - field
    return PyUnicode_DecodeUTF8(<const char*>field, size, "backslashreplace")
