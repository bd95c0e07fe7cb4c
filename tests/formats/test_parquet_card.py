"""The card for Hugging Face. The conformance tests read it with `datasets` itself."""

import re

import pytest

import recstream as rs
from recstream._io.local import LocalFolder
from support.errors import raises
from support.running import names, write

pytestmark = pytest.mark.filterwarnings("error")

ROWS = [{"x": n} for n in range(4)]
CARD = """\
configs:
- config_name: "default"
  description: "12 records"
  data_files:
  - split: "train"
    path:
    - "train-?????-of-00002.parquet"
    - "train-?????-of-00004.parquet"
  - split: "my_test__1_"
    path:
    - "my test[:][[]1].parquet"
- config_name: "other"
  description: "1 record"
  data_files:
  - split: "other"
    path:
    - "other.parquet"
"""


def listing(folder):
    return (folder / "README.md").read_text().split("begin\n")[1].split("# recstream: end")[0]


def test_splits_additions_and_other_schemas(tmp_path):
    write(tmp_path / "other.parquet", [{"y": "a"}])
    write(tmp_path / "my test:[1].parquet", ROWS)
    write(tmp_path / "empty.parquet", [], {"x": "int64"}, total=0)
    with pytest.warns(RuntimeWarning, match="end the path with .parquet"):
        write(tmp_path / "bare", ROWS, format="parquet")
    write(tmp_path / "unlisted.parquet", ROWS, for_readers=[])
    for _ in range(2):
        write(tmp_path / "train.parquet", ROWS, shard_records=2, if_exists="append")
    assert re.sub(", fingerprint [0-9a-f]{16}", "", listing(tmp_path)) == CARD


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_what_a_user_adds_is_kept(tmp_path, newline):
    write(tmp_path / "train.parquet", ROWS)
    card = tmp_path / "README.md"
    edited = card.read_bytes().replace(b"---\n", b"---\nlicense: mit\n", 1) + b"# Caf\xe9\n---\n"
    card.write_bytes(edited.replace(b"\n", newline))
    write(tmp_path / "test.parquet", ROWS)
    assert b'split: "test"' + newline in card.read_bytes()
    for name in ("train", "test"):
        write(tmp_path / f"{name}.parquet", ROWS, for_readers=[], if_exists="overwrite")
    left = card.read_bytes()
    assert b"configs" not in left and b"license: mit" in left and b"# Caf\xe9" in left
    write(tmp_path / "new.parquet", ROWS)
    assert b'split: "new"' in card.read_bytes() and b"# Caf\xe9" in card.read_bytes()


def test_an_untouched_card_goes_with_its_last_split(tmp_path):
    write(tmp_path / "t.parquet", ROWS)
    write(tmp_path / "t.parquet", ROWS, for_readers=[], if_exists="overwrite")
    assert "README.md" not in names(tmp_path)


@pytest.mark.parametrize(
    "edit",
    [
        lambda ours: "# Mine\n",
        lambda ours: "",
        lambda ours: "Ours looks like this:\n" + ours,
        lambda ours: ours.replace('split: "a"', 'split: "renamed"'),
    ],
)
def test_a_users_card_is_left_alone(tmp_path, edit):
    write(tmp_path / "a.parquet", ROWS)
    card = tmp_path / "README.md"
    card.write_text(text := edit(card.read_text()))
    with pytest.warns(RuntimeWarning, match="not listed for Hugging Face.*recstream: begin"):
        write(tmp_path / "b.parquet", ROWS)
    with raises(rs.ExistsError, "move it away"):
        rs.RecordWriter(tmp_path / "c.parquet", for_readers=["huggingface"])
    assert card.read_text() == text and len(rs.open(tmp_path / "b.parquet")) == 4
    report = rs.verify(tmp_path / "b.parquet")
    assert report.ok and "not listed for Hugging Face" in report.notes[-1]


def test_a_user_may_lend_a_place_in_a_card(tmp_path):
    (card := tmp_path / "README.md").write_text("Mine\n")
    with pytest.warns(RuntimeWarning, match="recstream merge"):
        write(tmp_path / "t.parquet", ROWS)
    card.write_text("---\n# recstream: begin\n# recstream: end\n---\nMine\n")
    rs.merge(tmp_path / "t.parquet")
    assert '"t.parquet"' in listing(tmp_path)


def test_what_datasets_could_not_load_is_refused_if_the_card_is_asked_for(tmp_path):
    asked = {"format": "parquet", "for_readers": ["huggingface"]}
    with raises(rs.UsageError, "'t.parquet'", cure="for_readers"):
        rs.RecordWriter(tmp_path / "t", **asked)
    write(tmp_path / "a-b.parquet", ROWS)
    with raises(rs.UsageError, "the same Hugging Face split"):
        rs.RecordWriter(tmp_path / "a_b.parquet", **asked)


def test_a_card_that_may_not_be_read_stops_no_overwrite(tmp_path, monkeypatch):
    write(tmp_path / "t.tfrecord", ROWS)
    (tmp_path / "README.md").write_text("Another user's")
    read = LocalFolder.read

    def guarded(folder, name):
        if name == "README.md":
            raise PermissionError(name)
        return read(folder, name)

    monkeypatch.setattr(LocalFolder, "read", guarded)
    write(tmp_path / "t.tfrecord", ROWS[:1], if_exists="overwrite")
    assert len(rs.open(tmp_path / "t.tfrecord")) == 1
