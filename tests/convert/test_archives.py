"""Tars and zips in place of folders."""

import gzip
import io
import os
import tarfile
import zipfile

import numpy as np
import pytest
from scipy.io import savemat

import recstream as rs
from recstream import convert
from recstream._failures import BadValue
from recstream.convert._files import compressed
from recstream.convert._files.archive import Archive
from support import coco
from support.archives import SUFFIXES, link, packed, tar_of, zip_of
from support.conversions import plain
from support.folders import encoded, tree
from support.growing import grow
from support.samples import photo
from support.voc import CAT, JPEG, files, xml

pytestmark = pytest.mark.usefixtures("quick_syncs")

NAMES = [f"{kind}{n}" for kind in ("cat", "dog") for n in range(6)]
OTHER = encoded(photo(9, 16, 24))


def by_name(out):
    return {record["image/filename"]: record for record in plain(out)}


def counts(report):
    return [(each.name, each.id, each.count) for each in report.classes]


def saved(path, content):
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("kind", ["images", "voc", "coco", "labels", "boxes", "columns"])
@pytest.mark.sweep
def test_an_archive_gives_what_its_folder_does(src, tmp_path, kind, suffix):
    grow(src, NAMES)
    files(src, {"columns.csv": "file,a,b\n" + "".join(f"{name}.jpg,1,2\n" for name in NAMES)})
    folder = src / {"images": "classes", "voc": "voc"}.get(kind, "voc/JPEGImages")

    def run(folder, out):
        if kind in ("images", "voc"):
            return getattr(convert, kind)(folder, out)
        file = src / ("coco.json" if kind == "coco" else f"{kind}.csv")
        return (convert.coco if kind == "coco" else convert.table)(file, out, images=folder)

    expected = run(folder, tmp_path / "a/train")
    report = run(packed(folder, suffix, top="export/"), tmp_path / "b/train")
    assert (report.classes, report.findings) == (expected.classes, expected.findings)
    records, wanted = plain(tmp_path / "b/train"), plain(tmp_path / "a/train")
    if suffix == ".tar.gz":  # a compressed tar is shuffled differently
        records, wanted = sorted(records, key=repr), sorted(wanted, key=repr)
    assert records == wanted and len(records) == len(NAMES)


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:bz2", "w:xz", "zip", "folder"])
def test_imagenet_as_a_tar_of_tars(src, tmp_path, out, mode):
    inner = {
        f"n0000000{n}.tar": tar_of({f"{n}_{k}.JPEG": JPEG for k in range(n)}) for n in (3, 1, 2)
    }
    if mode == "folder":
        source = tree(src, inner)
    else:
        content = zip_of(inner, zipfile.ZIP_STORED) if mode == "zip" else tar_of(inner, mode)
        source = saved(tmp_path / "train.data", content)
    report = convert.imagenet(source, out)
    assert counts(report) == [(f"n0000000{n}", n, n) for n in (1, 2, 3)]
    assert all(r["image/filename"][0] - 48 == r["image/class/label"] for r in plain(out))


def test_a_half_unpacked_imagenet_keeps_its_ids(src, out):
    two = {"a.JPEG": JPEG, "b.JPEG": JPEG}
    tree(src, {"n00000001.tar": tar_of(two), "n00000002/c.JPEG": JPEG, "n00000003/a.JPEG": JPEG})
    tree(src, {"n00000003.tar": tar_of(two), "n00000004.tar": tar_of({"n00000004/d.JPEG": JPEG})})
    (src / "n00000004").mkdir()
    with pytest.warns(RuntimeWarning, match=r"fewer files .* n00000003 \(1 of 2\)"):
        report = convert.imagenet(src, out)
    assert [entry[1:] for entry in counts(report)] == [(1, 2), (2, 1), (3, 1), (4, 1)]


def test_any_other_tar_among_classes_is_read_only_if_it_is_named(src, out):
    tree(src, {"ant.tar": tar_of({"a.jpg": JPEG}), "cat/b.jpg": JPEG})
    with pytest.warns(RuntimeWarning, match=r"not read: ant.tar.*ids are shifted"):
        assert counts(convert.images(src, out, dry_run=True)) == [("cat", 0, 1)]
    assert counts(convert.images(src, out, labels=["ant", "cat"])) == [("ant", 0, 1), ("cat", 1, 1)]


@pytest.mark.parametrize("format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_no_member_leads_outside(tmp_path, out, format):
    secret, long = saved(tmp_path / "secret.jpg", OTHER), "é" * 80
    members = [
        ("./cat/a.jpg", OTHER),
        ("cat//a.jpg", JPEG),  # replaces the earlier cat/a.jpg
        (f"/dog/{long}.jpg", JPEG),
        ("../secret.jpg", JPEG),
        ("cat/../../b.jpg", JPEG),
        ("cat/absolute.jpg", link(str(secret))),
        ("cat/up.jpg", link("../../secret.jpg")),
        ("cat/hard.jpg", link(str(secret), tarfile.LNKTYPE)),
        ("cat/loop.jpg", link("loop.jpg")),
        ("cat/soft.jpg", link(f"../dog/{long}.jpg")),
        ("dog/same.jpg", link("cat/a.jpg", tarfile.LNKTYPE)),
    ]
    report = convert.images(saved(tmp_path / "a.tar", tar_of(members, format=format)), out)
    names = ["a.jpg", "soft.jpg", "same.jpg", f"{long}.jpg"]
    stored = {name: record["image/encoded"] for name, record in by_name(out).items()}
    assert stored == {name.encode(): JPEG for name in names}
    assert sorted(tally.count for tally in report.ignored.values()) == [2, 4]
    content = coco.instances(images=[coco.image(1, "../secret.jpg"), coco.image(2, "cat/a.jpg")])
    with pytest.raises(rs.RecordError, match="is not in the folder"):
        convert.coco(
            coco.save(tmp_path / "a.json", content), tmp_path / "b", images=tmp_path / "a.tar"
        )


def test_zips_as_windows_and_macos_make_them(tmp_path, out):
    names = {
        "p\\cafXX\\a.jpg": JPEG,
        "p/gYn/b.jpg": JPEG,
        "__MACOSX/p/._b.jpg": b"",
        "p/empty/": b"",
    }
    content = (
        zip_of(names).replace(b"cafXX", "café".encode()).replace(b"gYn", "gün".encode("cp437"))
    )
    with pytest.warns(RuntimeWarning, match="not UTF-8, such as p/gün/b.jpg"):
        report = convert.images(saved(tmp_path / "a.zip", content), out)
    assert counts(report) == [("café", 0, 1), ("empty", 1, 0), ("gün", 2, 1)]


def test_a_path_may_lead_into_an_archive(src, out):
    coco.photos(src / "train", ["1.jpg", "2.jpg"])
    coco.save(src / "train/_annotations.coco.json", coco.instances())
    files(src, {"README.txt": ""})
    for suffix in SUFFIXES:
        train = packed(src, suffix) / "train"
        report = convert.coco(train / "_annotations.coco.json", out, images=train, dry_run=True)
        assert counts(report) == [("cat", 1, 1), ("dog", 7, 1)]
    with pytest.raises(rs.SourceError, match="has no folder val"):
        convert.images(train.with_name("val"), out)


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".tar.xz"])
def test_an_archive_that_is_cut_anywhere_is_refused(src, out, suffix):
    archive = packed(tree(src, ["a/1.jpg", "a/2.jpg", "b/3.jpg"]), suffix)
    whole = archive.read_bytes()
    end = len(whole.rstrip(b"\0"))
    for size in {*range(512, end, 256), end - 5}:
        archive.write_bytes(whole[:size])
        with pytest.raises(rs.SourceError, match="download or copy it again"):
            convert.images(archive, out, on_error="skip")


def test_a_damaged_member_of_a_zip_is_a_bad_input(tmp_path, out):
    content = zip_of({"a/1.jpg": JPEG, "b/2.jpg": OTHER}, zipfile.ZIP_STORED)
    archive = saved(tmp_path / "a.zip", content.replace(OTHER[-40:], OTHER[-40:][::-1]))
    report = convert.images(archive, out, on_error="skip")
    assert report.stats.records == 1
    assert f"a.zip{os.sep}b{os.sep}2.jpg" in report.rejects[0] and "damaged" in report.rejects[0]


def test_what_is_no_archive_or_cannot_be_read(tmp_path, out):
    with pytest.raises(rs.UsageError, match="not a folder, tar or zip, but a 7z archive"):
        convert.images(saved(tmp_path / "a.7z", b"7z\xbc\xaf\x27\x1c" + bytes(600)), out)
    with pytest.raises(rs.SourceError, match="a method other than deflate; unpack"):
        convert.images(saved(tmp_path / "a.zip", zip_of({"a.jpg": JPEG}, zipfile.ZIP_BZIP2)), out)
    with pytest.raises(rs.SourceError, match="over 64 folders"):
        convert.images(saved(tmp_path / "a.tar", tar_of({"a/" * 99 + "a.jpg": JPEG})), out)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_archive_that_changes_stops_the_run(src, out, suffix, monkeypatch):
    archive, real = packed(tree(src, ["a/1.jpg", "b/2.jpg"]), suffix), rs.RecordWriter.fast_forward
    touch = lambda writer: (os.utime(archive, (1, 1)), real(writer))[1]  # noqa: E731
    monkeypatch.setattr(rs.RecordWriter, "fast_forward", touch)
    with pytest.raises(rs.SourceError, match="changed while it was being converted"):
        convert.images(archive, out, on_error="skip")


@pytest.mark.parametrize("kind", ["images", "voc"])
def test_a_compressed_tar_is_read_forwards_and_its_images_never_copied(src, out, kind, monkeypatch):
    grow(src, [f"{kind}{n}" for kind in ("cat", "dog") for n in range(60)])
    archive = packed(src / ("voc" if kind == "voc" else "classes"), ".tar.gz")
    offsets, copied = [], []
    read, add = compressed.Stream.read, compressed.Aside.add
    monkeypatch.setattr(compressed.Stream, "read", lambda *a: offsets.append(a[1]) or read(*a))
    monkeypatch.setattr(compressed.Aside, "add", lambda *a: copied.append(a[1]) or add(*a))
    getattr(convert, kind)(archive, out, workers=4)
    assert np.count_nonzero(np.diff(offsets) < 0) <= 3
    assert len(copied) == (120 if kind == "voc" else 0)
    with tarfile.open(archive) as tar:
        order = [os.path.basename(name).encode() for name in tar.getnames() if name.endswith("jpg")]
    assert list(by_name(out)) != order
    getattr(convert, kind)(archive, out, shuffle=False, if_exists="overwrite")
    assert list(by_name(out)) == order


def devkit(tmp_path, form):
    """Writes a devkit whose class numbers are not in the order of the synsets."""
    rows = [(1, "n00000009", "fox"), (2, "n00000003", "setter"), (3, "n00000005", "whale")]
    members = {
        "kit/data/ILSVRC2012_validation_ground_truth.txt": b"3\n1\n1\n2\n",
        "kit/readme": b"",
    }
    if form == "text":
        members["kit/data/map_clsloc.txt"] = "".join(f"{s} {n} {w}\n" for n, s, w in rows).encode()
    else:
        rows.append((1001, "n00000001", "entity"))  # a class with no images
        table = np.array(rows, [(key, object) for key in ("ILSVRC2012_ID", "WNID", "words")])
        savemat(file := io.BytesIO(), {"synsets": table[:, None]}, do_compression=form == "zlib")
        members["kit/data/meta.mat"] = file.getvalue()
    tree(tmp_path, members)
    return saved(tmp_path / "kit.tar.gz", gzip.compress(tar_of(members)))


@pytest.mark.parametrize("form", ["text", "plain", "zlib"])
def test_the_devkit_labels_the_validation_images(src, tmp_path, out, form):
    val, kit = (
        packed(tree(src, [f"val_{n}.JPEG" for n in range(4)]), ".tar"),
        devkit(tmp_path, form),
    )
    for truth in (
        kit,
        tmp_path / "kit",
        tmp_path / "kit/data/ILSVRC2012_validation_ground_truth.txt",
    ):
        report = convert.imagenet(val, out, ground_truth=truth, if_exists="overwrite")
        assert counts(report) == [("n00000003", 1, 1), ("n00000005", 2, 1), ("n00000009", 3, 2)]
        assert [r["image/class/label"] for _, r in sorted(by_name(out).items())] == [2, 3, 3, 1]


def test_a_damaged_devkit_is_refused(src, tmp_path, out):
    tree(src, [f"val_{n}.JPEG" for n in range(4)])
    devkit(tmp_path, "plain")
    whole = (meta := tmp_path / "kit/data/meta.mat").read_bytes()
    for size in range(0, 500, 7):
        meta.write_bytes(whole[:size])
        with pytest.raises(rs.SourceError, match="devkit"):
            convert.imagenet(src, out, ground_truth=tmp_path / "kit")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("val_map.txt", "val/a.jpg n00000002\nval\\B.JPG n00000001\n"),
        ("heading.csv", "ImageId,Class\r\na,n00000002\r\nb,n00000001\r\n"),
        ("semicolons.csv", "\ufeffImageId;Class\na;n00000002\nb;n00000001\n"),
        ("titled.csv", "sep=;\nLabels\n\n;Id;;Class\n;a;;n00000002\n;b;;n00000001\n"),
        ("stems.txt", "b n00000001\na\tn00000002\n"),
        ("LOC.csv", "Id,Text\na,n00000002 1 2 3 4 \nb,n00000001 1 2 3 4 n00000001 5 6 7 8\n"),
    ],
)
def test_lists_as_they_are_published(src, tmp_path, out, name, text):
    truth = saved(tmp_path / name, text.encode())
    report = convert.imagenet(tree(src, ["a.jpg", "b.jpg"]), out, ground_truth=truth)
    assert {k: r["image/class/label"] for k, r in by_name(out).items()} == {
        b"a.jpg": 2,
        b"b.jpg": 1,
    }
    assert any("boxes in LOC.csv are not written" in n for n in report.notes) == (name == "LOC.csv")


def test_imagenets_boxes_from_their_compressed_tar(src, tmp_path, out):
    tree(src, {"n00000001.tar": tar_of({"x.JPEG": JPEG})})
    boxes = tar_of({"n00000001/x.xml": xml(("n00000001", *CAT[1:]), size=None).encode()}, "w:gz")
    convert.imagenet(src, out, boxes=saved(tmp_path / "boxes.tar.gz", boxes))
    assert plain(out)[0]["image/object/bbox/xmin"] == [0.25]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.sweep(most=1)
def test_text(src, tmp_path, tokenized, suffix):
    long = "".join(f"line {n}\n" for n in range(150_000))  # longer than one read
    files(src, {"a/long.txt": long, "b.jsonl.gz": gzip.compress(b'{"text": "two"}'), "c.txt": ""})
    tokenized(out=tmp_path / "a/train", document="paragraph")
    tokenized(src=packed(src, suffix), out=tmp_path / "b/train", document="paragraph")
    assert plain(tmp_path / "b/train") == plain(tmp_path / "a/train") != []


def test_zip64_and_a_comment(tmp_path, out, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 1)
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = b"x" * 60_000
        archive.writestr("a/1.jpg", JPEG)
        archive.writestr(f"b/{'n' * 300}.jpg", OTHER)
    convert.images(path, out, shuffle=False)
    assert [record["image/encoded"] for record in plain(out)] == [JPEG, OTHER]


@pytest.mark.filterwarnings("ignore:.*names that are not UTF-8")
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_archive_with_any_byte_changed_is_read_or_refused(src, suffix, sample):
    files(src, {"a/1.txt": "one" * 50, "b.tar": tar_of({"2.txt": b"two"})})
    whole = (path := packed(src, suffix)).read_bytes()
    refused = 0
    for at in sample(range(0, len(whole.rstrip(b"\0")), 1 if len(whole) < 2000 else 5), 150):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        try:
            archive = Archive(path, io.BytesIO)
            for number in range(len(archive.names)):
                size = archive.sizes[number]
                assert archive.read(number)[:1] == archive.reader(number)(0, size)[:1]
        except (rs.SourceError, rs.UsageError, BadValue):
            refused += 1
    assert refused


def test_archives_that_may_not_be_the_classes_get_a_warning(src, out):
    tree(src / "a", {"n00000001/a.jpg": JPEG, "n00000002.tar.gz": tar_of({"b.jpg": JPEG}, "w:gz")})
    with pytest.warns(RuntimeWarning, match=r"not read: n00000002.tar.gz.*shifted"):
        convert.imagenet(src / "a", out, dry_run=True)
    with pytest.warns(RuntimeWarning, match="each tar is taken for a class"):
        convert.images(tree(src / "b", {"00000.tar": tar_of({"b.jpg": JPEG})}), out)


def test_the_only_folder_of_an_archive_may_be_a_class(tmp_path, out):
    archive = saved(tmp_path / "a.zip", zip_of({"photos/dog/1.jpg": JPEG}))
    assert counts(convert.images(archive, out, labels=["cat", "dog"]))[1] == ("dog", 1, 1)


def test_a_class_may_start_with_an_images_stem(src, out):
    files(src, {"1.jpg": JPEG, "2.jpg": JPEG, "truth.txt": "2 wheels\n1 wheel\n"})
    convert.images(src, out, ground_truth=src / "truth.txt")
    assert by_name(out)[b"1.jpg"]["image/class/text"] == b"2 wheels"
