"""CRC-32C, by the CPU's instruction where it has one."""

cdef extern from "crc32c.h" nogil:
    void crc_build_tables()
    bint crc_has_hardware()
    uint32_t crc_hardware(uint32_t crc, const uint8_t* data, size_t size)
    uint32_t crc_portable(uint32_t crc, const uint8_t* data, size_t size)

crc_build_tables()
cdef bint hardware = crc_has_hardware()
cdef uint32_t INVERTED = 0xFFFFFFFFU

PATHS = ("hardware", "portable") if hardware else ("portable",)


cdef inline uint32_t compute(bint in_hardware, const uint8_t* data, size_t size) noexcept nogil:
    if in_hardware:
        return ~crc_hardware(INVERTED, data, size)
    return ~crc_portable(INVERTED, data, size)


cdef uint32_t crc32c(const uint8_t* data, size_t size) noexcept nogil:
    return compute(hardware, data, size)


def checksum(const uint8_t[::1] data not None, str path):
    """The CRC-32C of `data` by one of `PATHS`. Frames use the first."""
    if path not in PATHS:
        raise ValueError(f"this CPU has no {path!r} path")
    return compute(path == "hardware", &data[0], data.shape[0])
