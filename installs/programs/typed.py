"""A user's program, for strict mypy, which reports an `ignore` where it finds no mistake."""

from typing_extensions import assert_type

import recstream as rs
import recstream.convert

schema = {"image": rs.Image("jpeg", quality=90), "label": rs.Label(["cat", "dog"]), "id": "int64"}
with rs.RecordWriter("data/train", schema, shard_size="256MB") as writer:
    assert_type(writer, rs.RecordWriter)
    writer.write({"image": b"", "label": "cat", "id": 7})
    writer.write()  # type: ignore[call-arg]  # known only from a compiled module's stub
assert_type(writer.stats.records, int)

assert_type(rs.open("data/train").part(0, 2), rs.Dataset)
assert_type(rs.open("data/train", parse=False)[0], bytes)
assert_type(rs.open("data/train", transform=len)[[0]], list[int])
assert_type(rs.verify("data/train").ok, bool)
recstream.convert.images("photos", "data/photos")

rs.Image(quality="high")  # type: ignore[arg-type]
rs.no_such_name()  # type: ignore[attr-defined]
