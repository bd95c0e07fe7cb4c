"""`convert pairs`."""

import tarfile

import pytest

import recstream as rs
from recstream import convert
from support.archives import packed, tar_of
from support.conversions import plain
from support.masks import marked
from support.voc import JPEG, files, found

pytestmark = pytest.mark.usefixtures("quick_syncs")

PNG = marked(1)


@pytest.fixture
def run(src, out):
    def run(contents, source=src, **options):
        files(src, contents)
        report = convert.pairs(source, out, shuffle=False, **{"if_exists": "overwrite"} | options)
        return report, {record.pop("stem"): record for record in plain(out)}

    return run


@pytest.mark.parametrize("form", ["files", "tars", ".zip", ".tar.gz"])
def test_as_img2dataset_lays_them_out(src, run, form):
    expected = {}
    for shard in ("00000", "00001"):
        own = {f"{shard}{n}": {"jpg": JPEG, "txt": f"caption {n}", "json": "{}"} for n in range(3)}
        expected |= {f"{shard}/{stem}": record for stem, record in own.items()}
        members = {
            f"{k}.{s}": v if s == "jpg" else v.encode() for k in own for s, v in own[k].items()
        }
        files(src, {f"{shard}.parquet": "", f"{shard}_stats.json": "{}"})
        in_a_folder = {f"{shard}/{name}": content for name, content in members.items()}
        files(src, {f"{shard}.tar": tar_of(members)} if form == "tars" else in_a_folder)
    report, records = run({}, packed(src, form) if form.startswith(".") else src)
    assert records == expected and not report.findings
    assert sum(tally.count for tally in report.ignored.values()) == 4


def test_a_webdataset_gets_its_usual_members(src, tmp_path):
    files(src, {"a.jpg": JPEG, "a.txt": "one", "a.cls": "7\n"})
    report = convert.pairs(src, tmp_path / "out/train.tar")
    with tarfile.open(report.files[0]) as tar:
        members = {m.name.partition(".")[2]: tar.extractfile(m).read() for m in tar}
    assert (members["jpg"], members["txt"], members["cls"]) == (JPEG, b"one", b"7")


def test_text_as_windows_saves_it_and_any_other_file(run):
    _, records = run({"a.b.WAV": b"RIFF\r\n", "a.b.TXT": "\ufeffcafé\r\nnoir\r\n"})
    assert records == {"a.b": {"wav": b"RIFF\r\n", "txt": "café\nnoir"}}


def test_images_of_mixed_suffixes_are_one_field_unless_a_stem_has_both(src, run):
    _, records = run({"a.jpg": JPEG, "a.jpg.txt": "1", "b.png": PNG, "b.txt": "2"})
    assert records == {"a": {"image": JPEG, "txt": "1"}, "b": {"image": PNG, "txt": "2"}}
    _, records = run({"a.png": PNG, "b.jpg": JPEG})
    assert records["b"] == {"jpg": JPEG, "png": PNG, "txt": "2"}


def test_stems_that_lack_files(src, run, tmp_path):
    contents = {
        "a.jpg": JPEG,
        "a.txt": "1",
        "a.json": "[]",
        "b.jpg": JPEG,
        "b.txt": "2",
        "c.jpg": JPEG,
    }
    report, records = run(contents)
    assert records["b"] == {"jpg": JPEG, "txt": "2"} and [f for _, f in found(report)] == ["c.jpg"]
    assert report.notes == ["'json' is optional, and absent in 1 record"]
    report, records = run({}, fields=".JPG,json")
    assert records == {"a": {"jpg": JPEG, "json": "[]"}} and len(report.findings) == 2
    with pytest.raises(rs.RecordError, match=r"b.jpg.*no file for 'json'.*fields"):
        convert.pairs(src, tmp_path / "a.h5")
    with pytest.raises(rs.UsageError, match="did you mean 'txt'"):
        run({}, fields="jpg,text")


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"b.txt": "é".encode("utf-16")}, "b.txt.*not UTF-8"),
        ({"b.cls": "cat"}, "b.cls.*a class number"),
        ({"b.txt": "1", "b.jpg.txt": "2"}, "several files for 'txt'"),
        ({"b.txt": "1", "b.jpg": JPEG[:200]}, "b.jpg.*damaged"),
    ],
)
def test_bad_inputs(run, contents, message):
    with pytest.raises(rs.RecordError, match=message):
        run({"a.jpg": JPEG, "a.txt": "1", "b.jpg": JPEG, **contents})


def test_a_folder_without_pairs_is_refused(run):
    with pytest.raises(rs.SourceError, match="no two files in one folder"):
        run({"images/a.jpg": JPEG, "texts/a.txt": "1"})


def test_a_shard_that_is_unpacked_is_no_record(run):
    members = {"0.jpg": JPEG, "0.txt": b"a"}
    contents = {f"00000/{name}": content for name, content in members.items()}
    assert list(run(contents | {"00000.tar": tar_of(members), "00000.parquet": ""})[1]) == [
        "00000/0"
    ]


def test_resizing_what_may_be_a_mask_gets_a_warning(run):
    with pytest.warns(RuntimeWarning, match="convert segmentation"):
        run({"a.jpg": JPEG, "a.png": PNG}, max_side=10)


def test_an_addition_reports_a_changed_caption(run):
    run({"a.jpg": JPEG, "a.txt": "one"})
    report, _ = run({"a.txt": "three"}, if_exists="append")
    assert [file for kind, file in found(report) if "changed" in kind] == ["a.jpg"]
