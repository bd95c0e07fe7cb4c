"""Class lists, label maps and ground-truth files."""

import pytest

import recstream as rs
from recstream import convert
from support.errors import raises
from support.folders import tree

LABEL_MAP = r"""
# Pets, with a gap.
item {
  name: "dog"  # id: 9
  id: 7
  keypoints { id: 0 label: "nose }" }
}
item: { id: 2, name: 'caf\303\251 #1', display_name: "Coffee" }
"""


@pytest.fixture
def file(tmp_path):
    def file(content, name="labels.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return file


@pytest.fixture
def flat(src):
    return tree(src, ["a.jpg", "b b.jpg", "c.jpg"])


@pytest.mark.parametrize(
    "content", ["dog\nbee\nant", "\ufeffdog\r\nbee\r\nant\r\n\r\n", " dog \t\rbee\r\rant\r"]
)
def test_a_split_that_lacks_a_class_keeps_the_ids_of_the_list(src, ids, file, content):
    tree(src, ["ant/a.jpg", "dog/d.jpg"])
    assert ids(labels=file(content)) == {"d.jpg": 0, "a.jpg": 2}
    assert ids(labels=file(content), label_start=1) == {"d.jpg": 1, "a.jpg": 3}


def test_a_label_map_gives_its_own_ids(src, ids, file):
    tree(src, ["dog/d.jpg", "café #1/c.jpg"])
    assert ids(labels=file(LABEL_MAP)) == {"d.jpg": 7, "c.jpg": 2}
    with raises(rs.UsageError, cure="label_start"):
        ids(labels=file(LABEL_MAP), label_start=1)


def test_accents_match_however_they_are_composed(src, run):
    tree(src, ["cafe\u0301/a.jpg"])
    record = run(labels={"caf\u00e9": 4})[1]["a.jpg"]
    assert (record["class/label"], record["class/text"].decode()) == (4, "caf\u00e9")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Cat\ndog\n", r"'cat' is not in .*labels\.txt \(did you mean 'Cat'"),
        ("cat\ndog\ncat\n", "line 3: the class 'cat' is already on line 1"),
        ("\n\n", "is empty"),
        ("class_name\ncat\n", "line 1: 'class_name' looks like a heading"),
        ("# pets\ncat\n", "heading"),
        ("Our pets\n\ncat\ndog\n", "heading"),
        ("cat\t0\n", "several columns"),
        ("cat\n".encode("utf-16"), "not UTF-8"),
        ("cat\n".encode("utf-16-le"), "not UTF-8"),
        ("cat\n".encode("utf-16-be"), "not UTF-8"),
        ('item { id: 1 name: "cat" }\nitem { id: 1 name: "dog" }', "line 2: the id 1"),
        ('item { name: "cat" }', "needs an id"),
        ("item { id: 1 name: cat }", "needs a name"),
        ('item { id: 1 name: "cat" id: 2 name: "dog" }', "more than one id"),
        ('item { id: 1 name: "cat"', "no closing brace"),
    ],
)
def test_a_faulty_labels_file_is_refused_with_the_cause(src, run, file, content, message):
    tree(src, ["cat/a.jpg"])
    with pytest.raises(rs.SourceError, match=message):
        run(labels=file(content))


@pytest.mark.parametrize(
    "content",
    [
        "dog\ncat\ndog\n",
        "\ufeffdog\r\ncat \r\ndog\r\n\r\n",
        "10\n2\n10",
        "c.jpg dog\nb b.jpg\tcat\na.jpg, dog\n",
    ],
)
def test_ground_truth_labels_a_flat_folder(flat, ids, file, content):
    assert ids(ground_truth=file(content)) == {"a.jpg": 1, "b b.jpg": 0, "c.jpg": 1}


@pytest.mark.parametrize("content", ["dog\nant\ndog\n", "3\n1\n3\n"])
def test_ground_truth_has_the_names_or_the_ids_of_the_labels(flat, run, file, content):
    _, records = run(ground_truth=file(content), labels=["ant", "cat", "dog"], label_start=1)
    assert {name: (r["class/label"], r["class/text"]) for name, r in records.items()} == {
        "a.jpg": (3, b"dog"),
        "b b.jpg": (1, b"ant"),
        "c.jpg": (3, b"dog"),
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("cat\ndog\n", "3 images, but .* 2 lines"),
        ("label\ncat\ndog\ncat\n", "3 images, but .* 4 lines"),
        ("", "3 images, but .* 0 lines"),
        ("cat\ndgo\ncat\n", "line 2: the class 'dgo' .*did you mean 'dog'"),
        ("1\n2\n1\n", "line 2: no class has the id 2"),
        ("a.jpg cat\nc.jpg dog\n", r"3 images, but .* 2 lines.*b b\.jpg"),
        ("a.jpg cat\na.jpg dog\n", r"line 2: a\.jpg already has a class"),
        ("a.jpg cat\nd.jpg dog\n", r"line 2: there is no image 'd\.jpg'"),
        ("a.jpg cat\ndog\n", "line 2: expected a file name"),
        ("file,class\na.jpg,cat\nc.jpg,dog\n", r"no line for b b\.jpg"),
        ("cat,a.jpg\ndog,b b.jpg\ncat,c.jpg\n", "line 1: .* name goes first"),
        ("a.jpg;cat;ok\nb b.jpg;cat\nc.jpg;cat\n", "line 1: .* several columns"),
    ],
)
def test_faulty_ground_truth_is_refused_with_the_cause(flat, run, file, content, message):
    with pytest.raises(rs.SourceError, match=message):
        run(ground_truth=file(content), labels=["cat", "dog"])


def test_both_files_may_be_a_spreadsheets_csv(flat, ids, file):
    labels = file('"dog, big",\r\n"sea lion",\r\n', "labels.csv")
    truth = file('"a.jpg","sea\xa0lion",\n,,\nb b.jpg,"dog, big",\nc.jpg,sea lion,\n', "truth.csv")
    assert ids(labels=labels, ground_truth=truth) == {"a.jpg": 1, "b b.jpg": 0, "c.jpg": 1}


def test_ground_truth_is_not_paired_with_names_that_sort_two_ways(src, ids, file):
    tree(src, ["img2.jpg", "img10.jpg"])
    with pytest.raises(rs.SourceError, match="two orders"):
        ids(ground_truth=file("cat\ndog\n"))
    named = file("img2.jpg cat\nimg10.jpg dog\n")
    assert ids(ground_truth=named) == {"img2.jpg": 0, "img10.jpg": 1}


def test_ground_truth_does_not_overrule_class_folders(src, run, file):
    tree(src, ["cat/a.jpg"])
    with raises(rs.UsageError, "flat folder", cure="ground_truth"):
        run(ground_truth=file("dog\n"))


class Counted(str):
    """A name that counts how often it is shown or compared."""

    uses = 0
    __hash__ = str.__hash__

    def __repr__(self):
        Counted.uses += 1
        return super().__repr__()

    def __eq__(self, other):
        Counted.uses += 1
        return super().__eq__(other)


@pytest.mark.parametrize("box", [("", ""), (",xmin,ymin,xmax,ymax", ",1,1,5,5")])
def test_an_unknown_class_costs_nothing_for_each_known_one(src, out, file, box, monkeypatch):
    tree(src, [f"{n}.jpg" for n in range(20)])
    rows = "".join(f"{n}.jpg,other {n}{box[1]}\n" for n in range(20))
    table, labels = file(f"file,label{box[0]}\n{rows}", "t.csv"), map(Counted, range(1000, 2000))
    monkeypatch.setattr(Counted, "uses", 0)
    message = r"'other 0' is not in labels \(it has '1000', '1001', '1002', \.\.\.\)"
    with pytest.raises(rs.RecordError, match=message):
        convert.table(table, out, images=src, labels=list(labels))
    assert Counted.uses < 5000


def test_a_repeated_class_is_found_in_one_pass(src, run, monkeypatch):
    monkeypatch.setattr(Counted, "uses", 0)
    with raises(rs.UsageError, "'999'", cure="labels"):
        run(labels=list(map(Counted, [*range(1000), 999])))
    assert Counted.uses < 5000
