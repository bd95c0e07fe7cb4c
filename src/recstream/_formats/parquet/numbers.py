"""The numbers that parquet.thrift gives to the members of its structs, and to some values."""

# FileMetaData
FILE_ROWS, FILE_GROUPS = 3, 4
# RowGroup
GROUP_CHUNKS, GROUP_ROWS, GROUP_OFFSET, GROUP_ORDINAL = 1, 3, 5, 7
# ColumnChunk
CHUNK_FILE, CHUNK_OFFSET, CHUNK_FACTS = 1, 2, 3
# ColumnMetaData
TYPE, CODEC, VALUES, STORED_SIZE, STATISTICS = 1, 4, 5, 7, 12
DATA_OFFSET, INDEX_OFFSET, DICTIONARY_OFFSET = PAGE_OFFSETS = 9, 10, 11
# Statistics
NULLS, LEAST = 3, 6
# PageHeader
PAGE_PLAIN_SIZE, PAGE_STORED_SIZE, DATA_PAGE, DICTIONARY_PAGE, DATA_PAGE_2 = 2, 3, 5, 7, 8
# The headers of those three kinds of page
PAGE_VALUES = 1
PAGE_ENCODING = {DATA_PAGE: 2, DICTIONARY_PAGE: 2, DATA_PAGE_2: 4}

BYTE_ARRAY = 6  # a type
DELTA_BYTE_ARRAY = 7  # an encoding
