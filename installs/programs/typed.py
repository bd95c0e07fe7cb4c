"""A user's program, for strict mypy, which reports an `ignore` where it finds no mistake."""

from typing_extensions import assert_type

import recstream as rs
import recstream.convert

schema = {"image": rs.Image("jpeg", quality=90), "label": rs.Label(["cat", "dog"]), "id": "int64"}
with rs.RecordWriter("data/train", schema, shard_size="256MB") as writer:
    assert_type(writer, rs.RecordWriter)
    writer.write({"image": b"", "label": "cat", "id": 7})
    writer.write_batch({"id": [7]})
    writer.write_batch([7])  # type: ignore[arg-type]
    writer.write()  # type: ignore[call-arg]  # known only from a compiled module's stub
assert_type(writer.stats.records, int)

assert_type(rs.open("data/train").part(0, 2), rs.Dataset)
assert_type(rs.open("data/train", parse=False)[0], bytes)
assert_type(rs.open("data/train", transform=len)[[0]], list[int])
assert_type(rs.verify("data/train").ok, bool)
recstream.convert.images("photos", "data/photos", max_side=512, on_error="skip", seed=1)

rs.RecordWriter("t", if_exists="replace")  # type: ignore[arg-type]
rs.RecordWriter("t", format="h5")  # type: ignore[arg-type]
rs.Image("jepg")  # type: ignore[arg-type]
recstream.convert.images("photos", "t", max_size=512)  # type: ignore[call-arg]
recstream.convert.voc("voc", "t", on_error="ignore")  # type: ignore[arg-type]
recstream.convert.arrays("x.npy", "t", quality=90)  # type: ignore[call-arg]
rs.salvage("t", "u", shard_sise="1GB")  # type: ignore[call-arg]
rs.Image(quality="high")  # type: ignore[arg-type]
rs.no_such_name()  # type: ignore[attr-defined]
