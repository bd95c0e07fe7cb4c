"""Other files and datasets in the output's folder."""

import pytest

import recstream as rs
from recstream import convert
from support.folders import encoded, tree
from support.running import contents
from support.samples import photo


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", ["", ".h5"])
def test_splits_with_different_ids_get_a_warning(tmp_path, suffix):
    train = tree(tmp_path / "a", ["cat/1.jpg", "dog/1.jpg", "fox/1.jpg"])
    val = tree(tmp_path / "b", ["cat/1.jpg", "fox/1.jpg"])
    convert.images(train, tmp_path / f"train{suffix}")
    with pytest.warns(RuntimeWarning, match=r"'fox' has the id 1 here, and 2 in .*train.*labels="):
        convert.images(val, tmp_path / f"val{suffix}")
    labels = ["cat", "dog", "fox"]
    convert.images(val, tmp_path / f"val{suffix}", labels=labels, if_exists="overwrite")


def test_a_source_is_not_overwritten(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n")
    with pytest.raises(rs.UsageError, match="not a dataset, so it is never replaced"):
        convert.table(tmp_path / "t.csv", tmp_path / "t.csv", if_exists="overwrite")
    assert (tmp_path / "t.csv").read_text() == "a,b\n1,2\n"


def test_resume_after_the_source_was_touched(tmp_path):
    rows = "filename,class,xmin,ymin,xmax,ymax\na.jpg,x,-5,0,9,9\nb.jpg,x,-5,0,9,9\n"
    tree(tmp_path, {"t.csv": rows.encode(), "i/a.jpg": encoded(photo()), "i/b.jpg": b"cut"})
    options = {"images": tmp_path / "i", "on_error": "skip", "if_exists": "resume"}
    convert.table(tmp_path / "t.csv", tmp_path / "out" / "t", **options)
    before = contents(tmp_path / "out")
    tree(tmp_path, {"i/b.jpg": encoded(photo())})
    assert convert.table(tmp_path / "t.csv", tmp_path / "out" / "t", **options).stats.resumed == 2
    tree(tmp_path, {"t.csv": rows.replace("-5", "1").encode()})
    with pytest.raises(rs.ExistsError, match="annotations have changed"):
        convert.table(tmp_path / "t.csv", tmp_path / "out" / "t", **options)
    assert contents(tmp_path / "out") == before
