"""The tables that the JPEG standard suggests (ITU-T T.81, annex K), for luma and for chroma."""

# For quality 50, in the order in which a file stores them.
QUANTISERS = (
    bytes.fromhex(
        "100b0c0e0c0a100e0d0e1211101318281a181616183123251d283a333d3c3933"
        "383740485c4e404457453738506d51575f626768673e4d71797064785c656763"
    ),
    bytes.fromhex("1112121815182f1a1a2f63423842").ljust(64, b"\x63"),
)

# In file layout: the number of codes of each length from 1 to 16, followed by their symbols.
DC_CODES = (
    bytes.fromhex("00010501010101010100000000000000") + bytes(range(12)),
    bytes.fromhex("00030101010101010101010000000000") + bytes(range(12)),
)
_AC_SYMBOLS = {zeros << 4 | size for zeros in range(16) for size in range(1, 11)}
# The symbols that are not listed here get the last 16-bit codes, in ascending order.
AC_CODES = tuple(
    table + bytes(sorted(_AC_SYMBOLS - set(table[16:])))
    for table in (
        bytes.fromhex(
            "0002010303020403050504040000017d"
            "01020300041105122131410613516107227114328191a1082342b1c11552d1f02433627282"
        ),
        bytes.fromhex(
            "00020102040403040705040400010277"
            "000102031104052131061241510761711322328108144291a1b1c109233352f0156272d10a162434e125f1"
        ),
    )
)
