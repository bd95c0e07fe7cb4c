import pytest

import recstream as rs
from support.jobs import convert, interrupt
from support.running import contents


def test_fn_may_refuse_in_its_own_words(tmp_path):
    def load(item):
        if item:
            raise rs.RecordError("too dark", field="x", source="a.jpg")
        return b""

    with rs.RecordWriter(tmp_path / "t", on_error="skip") as writer:
        writer.write_many(range(2), load)
        with pytest.raises(rs.UsageError, match="call close first"):
            writer.rejects()
    assert list(map(str, writer.rejects())) == ["record 1, field 'x', file a.jpg: too dark"]


@pytest.mark.parametrize("made", [convert, lambda *given: interrupt(*given, after=5)])
def test_it_refuses_the_output_that_a_real_run_would(tmp_path, made):
    made(tmp_path, "tfrecord", "error")
    before = contents(tmp_path)
    for if_exists, options in [("error", {}), ("resume", {"shard_records": 3})]:
        with pytest.raises(rs.ExistsError):
            convert(tmp_path, "tfrecord", if_exists, dry_run=True, **options)
    for if_exists in ("resume", "overwrite"):
        assert convert(tmp_path, "tfrecord", if_exists, dry_run=True).stats.resumed == 0
    assert contents(tmp_path) == before
