"""Finds and checks chunks in untrusted bytes, and wraps their records in frames.

`data` is a range of a file, and `at` is its offset in the file. Records are returned in TFRecord
frames, without payload checksums, because the Example decoders read that form.
"""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from recstream._core.feature cimport Cursor, Item, next_item
from recstream._core.frame cimport FRAME_HEAD, FRAME_OVERHEAD, masked_crc
from recstream._core.scan cimport payload_length
from recstream._core.wire cimport LONGEST_VARINT
from recstream._formats.arrayrecord.highway cimport hash_of
from recstream._formats.arrayrecord.riegeli cimport (
    BLOCK,
    BLOCK_HEADER,
    HEADER,
    LONGEST_PREFIX,
    RECORDS,
    ZSTD,
    BlockHeader,
    Header,
    after,
    block_header_at,
    hash_of_header,
    put_prefix,
)

import numpy as np

from recstream._failures import BadValue


# A valid chunk header, as one row of the result of `heads`. `chunks.Head` has the same members.
cdef struct Head:
    int64_t start, plain, records, end, length, type, data_hash


cdef struct Stretch:
    const uint8_t* data
    int64_t start, end

cdef enum:
    COLUMNS = 7
    LARGEST_RUN = 1024 * 1024  # bytes of records; only an uncompressed record can be larger

# No file is this long, and offsets up to twice this value cannot overflow.
cdef uint64_t LONGEST = 2**61


def heads(bytes data not None, int64_t at, int64_t offset, int64_t stop, Py_ssize_t most):
    """Returns the headers of up to `most` consecutive chunks that start from `offset` to `stop`."""
    cdef Stretch file = stretch(data, at)
    most = max(0, min(most, len(data) // HEADER))
    result = np.empty((most + 1, COLUMNS), np.int64)
    cdef int64_t[:, ::1] rows = result
    cdef Head* found = <Head*>&rows[0, 0]
    cdef Py_ssize_t count = 0
    while count < most and offset < stop and take_head(file, offset, &found[count]):
        offset = found[count].end
        count += 1
    return result[:count]


def find_head(bytes data not None, int64_t at, int64_t offset):
    """Returns the offset of the next valid header at or after `offset`, or None."""
    cdef Stretch file = stretch(data, at)
    cdef Head head
    with nogil:
        while offset < file.end and not take_head(file, offset, &head):
            offset += 1
    return offset if offset < file.end else None


def stripped(bytes data not None, int64_t at, int64_t start, int64_t end):
    """Returns `data` without its block headers, and whether they fit a chunk from `start` to `end`.

    `data` must not begin or end inside a block header.
    """
    cdef Stretch file = stretch(data, at)
    cdef int64_t blocks = (file.end + BLOCK - 1) // BLOCK - (at + BLOCK - 1) // BLOCK
    cdef int64_t size = len(data) - BLOCK_HEADER * blocks
    if size < 0 or not has(file, at, size):
        raise ValueError("the bytes end inside a block header")
    cdef bytes out = PyBytes_FromStringAndSize(NULL, size)
    copy_out(file, at, pointer(out), size)
    return out, has_block_headers(file, at, file.end, start, end)


def singles(bytes data not None, int64_t at, const int64_t[:, ::1] rows not None, inflate):
    """Frames the leading chunks that are valid and hold one record each.

    Returns the frames, the offset of their end, and their number. `inflate(frame, size)` returns
    the content of a zstd frame, or None unless that is exactly `size` bytes.
    """
    cdef Stretch file = stretch(data, at)
    cdef const Head* found = <const Head*>&rows[0, 0]
    cdef Py_ssize_t most = 0, count = 0
    cdef int64_t size = 0
    if rows.shape[1] != COLUMNS:
        raise ValueError("the rows must come from `heads`")
    while most < rows.shape[0] and size < LARGEST_RUN and is_single(file, &found[most]):
        size += FRAME_OVERHEAD + found[most].plain
        most += 1
    cdef bytes frames = PyBytes_FromStringAndSize(NULL, size)
    cdef uint8_t* out = pointer(frames)
    with nogil:
        while count < most and put_plain(file, &found[count], out):
            out, count = out + FRAME_OVERHEAD + found[count].plain, count + 1
    while count < most and (
        put_plain(file, &found[count], out) or put_inflated(file, &found[count], out, inflate)
    ):
        out, count = out + FRAME_OVERHEAD + found[count].plain, count + 1
    return frames, out - pointer(frames), count


def varints(bytes data not None, Py_ssize_t start, Py_ssize_t most, uint64_t total):
    """Reads up to `most` complete varints, and returns them with their end offset.

    It stops before their sum exceeds `total`, except that the first varint may exceed it.
    """
    cdef const uint8_t* source = pointer(data)
    cdef Py_ssize_t count = 0, i, size = len(data)
    cdef uint64_t number, so_far = 0
    most = max(0, min(most, size - start)) if start >= 0 else 0
    result = np.empty(most, np.int64)
    cdef int64_t[::1] numbers = result
    while count < most and start < size:
        number = 0
        for i in range(min(LONGEST_VARINT - 1, size - start)):
            number |= <uint64_t>(source[start + i] & 0x7F) << (7 * i)
            if source[start + i] < 0x80:
                break
        else:
            break
        so_far += number
        if number > LONGEST or (count and so_far > total):
            break
        numbers[count] = number
        count, start = count + 1, start + i + 1
    return result[:count], start


def framed(bytes records not None, const int64_t[::1] sizes not None):
    """Wraps each of the concatenated `records` in a frame."""
    cdef bytes frames = PyBytes_FromStringAndSize(
        NULL, len(records) + FRAME_OVERHEAD * sizes.shape[0]
    )
    cdef uint8_t* out = pointer(frames)
    cdef Py_ssize_t i, done = 0
    for i in range(sizes.shape[0]):
        if not 0 <= sizes[i] <= len(records) - done:
            raise ValueError("the sizes add up to more bytes than the records have")
        memcpy(out + FRAME_HEAD, pointer(records) + done, sizes[i])
        enframe(out, sizes[i])
        out, done = out + FRAME_OVERHEAD + sizes[i], done + sizes[i]
    if done != len(records):
        raise ValueError("the sizes add up to fewer bytes than the records have")
    return frames


def fields(bytes message not None):
    """Returns a protobuf message's integers and strings, by tag. Raises `BadValue`."""
    cdef Cursor rest = Cursor(pointer(message), pointer(message) + len(message))
    cdef Item item
    cdef dict found = {}
    while next_item(&rest, &item):
        if item.tag & 7:
            found[item.tag] = item.body.at[:item.body.end - item.body.at]
        else:
            found[item.tag] = item.number
    return found


def entries(bytes frames not None, Py_ssize_t count):
    """Returns a chunk's `start`, `plain` and `records` for each of the footer's records."""
    result = np.zeros((count, 3), np.int64)
    cdef int64_t[:, ::1] rows = result
    cdef Py_ssize_t row, length, start = 0
    cdef Cursor rest
    cdef Item item
    for row in range(count):
        length = payload_length(frames, start)
        rest.at = pointer(frames) + start + FRAME_HEAD
        rest.end, start = rest.at + length, start + FRAME_OVERHEAD + length
        while next_item(&rest, &item):
            if item.tag in (0x08, 0x10, 0x18):
                if item.number > LONGEST:
                    raise BadValue("a number in it is too large")
                rows[row, (item.tag >> 3) - 1] = item.number
    return result


cdef inline uint8_t* pointer(bytes data) noexcept:
    return <uint8_t*>PyBytes_AS_STRING(data)


cdef inline Stretch stretch(bytes data, int64_t at) except *:
    if not 0 <= at <= <int64_t>LONGEST:
        raise ValueError(f"no file has the offset {at}")
    return Stretch(pointer(data), at, at + len(data))


cdef inline bint has(Stretch file, int64_t offset, int64_t size) noexcept nogil:
    """Whether `copy_out` can safely read `size` bytes from `offset`."""
    return (
        file.start <= offset <= file.end
        and not 0 < offset % BLOCK <= BLOCK_HEADER
        and 0 <= size <= file.end - offset
        and after(offset, size) <= file.end
    )


cdef inline int64_t copy_out(
    Stretch file, int64_t offset, uint8_t* out, int64_t size
) noexcept nogil:
    """Copies `size` bytes, skipping block headers. Returns the offset after the last byte."""
    cdef int64_t count
    while size:
        if offset % BLOCK == 0:
            offset += BLOCK_HEADER
        count = min(size, BLOCK - offset % BLOCK)
        memcpy(out, file.data + (offset - file.start), count)
        out, offset, size = out + count, offset + count, size - count
    return offset


cdef inline bint has_block_headers(
    Stretch file, int64_t offset, int64_t stop, int64_t start, int64_t end
) noexcept nogil:
    """Whether the block headers from `offset` to `stop` fit a chunk from `start` to `end`."""
    cdef BlockHeader right
    offset = (offset + BLOCK - 1) // BLOCK * BLOCK
    while offset + BLOCK_HEADER <= stop:
        right = block_header_at(offset, start, end)
        if memcmp(&right, file.data + (offset - file.start), BLOCK_HEADER):
            return False
        offset += BLOCK
    return True


cdef inline bint take_head(Stretch file, int64_t offset, Head* head) noexcept nogil:
    cdef Header header
    if not has(file, offset, HEADER):
        return False
    copy_out(file, offset, <uint8_t*>&header, HEADER)
    if header.length > LONGEST or header.plain > LONGEST or not header.type_and_count & 0xFF:
        return False
    if header.hash != hash_of_header(&header):
        return False
    head.start, head.plain, head.length = offset, header.plain, header.length
    head.type, head.records = header.type_and_count & 0xFF, header.type_and_count >> 8
    head.data_hash = header.data_hash
    # A chunk is padded to at least one byte per record. It never ends inside a block header, or
    # directly after one.
    head.end = max(after(offset, HEADER + head.length), offset + head.records)
    if 0 < head.end % BLOCK <= BLOCK_HEADER:
        head.end += BLOCK_HEADER + 1 - head.end % BLOCK
    return True


cdef inline bint is_single(Stretch file, const Head* head) noexcept nogil:
    """Whether the chunk is complete, and claims one record of a size that is safe to allocate."""
    return (
        head.type == RECORDS
        and head.records == 1
        and 0 <= head.length <= file.end
        and 0 <= head.plain <= max(head.length, LARGEST_RUN)
        and has(file, head.start, HEADER + head.length)
        and head.end == after(head.start, HEADER + head.length)
    )


cdef inline bint put_data(Stretch file, const Head* head, uint8_t* out) noexcept nogil:
    """Copies the chunk's data, and returns whether its hash and block headers are valid."""
    copy_out(file, after(head.start, HEADER), out, head.length)
    return hash_of(out, head.length) == <uint64_t>head.data_hash and has_block_headers(
        file, head.start, head.end, head.start, head.end
    )


cdef inline bint put_plain(Stretch file, const Head* head, uint8_t* frame) noexcept nogil:
    """Frames an uncompressed record.

    The chunk's prefix lands in the frame's header, so that the record is copied only once.
    """
    cdef uint8_t prefix[LONGEST_PREFIX]
    cdef Py_ssize_t size = put_prefix(prefix, 0, head.plain)
    cdef uint8_t* data = frame + FRAME_HEAD - size
    if head.length != size + head.plain or not put_data(file, head, data):
        return False
    if memcmp(data, prefix, size):
        return False
    enframe(frame, head.plain)
    return True


cdef bint put_inflated(Stretch file, const Head* head, uint8_t* frame, inflate) except -1:
    cdef uint8_t prefix[LONGEST_PREFIX]
    cdef Py_ssize_t size = put_prefix(prefix, ZSTD, head.plain)
    if head.length < size:
        return False
    cdef bytes data = PyBytes_FromStringAndSize(NULL, head.length)
    if not put_data(file, head, pointer(data)) or memcmp(pointer(data), prefix, size):
        return False
    cdef bytes record = inflate(data[size:], head.plain)
    if record is None or len(record) != head.plain:
        return False
    memcpy(frame + FRAME_HEAD, pointer(record), head.plain)
    enframe(frame, head.plain)
    return True


cdef inline void enframe(uint8_t* frame, uint64_t length) noexcept nogil:
    memcpy(frame, &length, 8)
    cdef uint32_t crc = masked_crc(frame, 8)
    memcpy(frame + 8, &crc, 4)
    memset(frame + FRAME_HEAD + length, 0, FRAME_OVERHEAD - FRAME_HEAD)
