"""A source file that changes during a conversion stops it. Finished shards are kept."""

import os
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

import recstream as rs
from recstream import convert
from recstream._images import watching
from recstream.convert._boxes import voc_xml
from recstream.convert._coco import json_stream
from recstream.convert._engine.job import Job
from recstream.convert._engine.order import Order
from recstream.convert._files import text
from recstream.convert._table.reading import rows
from recstream.convert._table.reading.table import Table
from recstream.convert._table.storing import columns
from support import coco
from support.datasets import made
from support.folders import encoded
from support.running import contents
from support.samples import photo
from support.voc import CAT, JPEG, files, xml

pytestmark = pytest.mark.usefixtures("quick_syncs")

IMAGES, TRUTH = {"images": "flat"}, {"ground_truth": "truth.txt"}
CONVERSIONS = {
    "npy": ("arrays", "a.npy", {}),
    "fortran": ("arrays", "fortran.npy", {"shuffle": False}),
    "folder": ("arrays", "arrays", {}),
    "npz": ("arrays", "a.npz", {}),
    "zipped": ("arrays", "zipped.npz", {"shuffle": False}),
    "coco": ("coco", "coco.json", {**IMAGES, "labels": "labels.txt"}),
    "voc": ("voc", "xml", {**IMAGES, "labels": "map.pbtxt", "split": "split.txt"}),
    "imagenet": ("imagenet", "flat", {**TRUTH, "words": "words.txt", "boxes": "xml"}),
    "images": ("images", "flat", {**TRUTH, "labels": "labels.txt"}),
    "columns": ("table", "columns.csv", {}),
    "lines": ("table", "columns.jsonl", {}),
    "labels": ("table", "labels.csv", IMAGES),
    "boxes": ("table", "boxes.csv", IMAGES),
}
EITHER_WAY = pytest.mark.parametrize("on_error", ["raise", "skip"])


@pytest.fixture(autouse=True)
def sources(src, monkeypatch):
    monkeypatch.chdir(src)
    files(src, {f"flat/{n}.jpg": JPEG for n in (1, 2)})
    files(src, {f"xml/{n}.xml": xml(CAT) for n in (1, 2)})
    texts = {
        "labels.txt": "cat\ndog",
        "map.pbtxt": 'item { id: 1 name: "cat" }',
        "truth.txt": "cat\ncat",
        "words.txt": "cat a cat",
        "split.txt": "1\n2",
        "columns.csv": "a\n1\n2",
        "columns.jsonl": '{"a": 1}\n{"a": 2}',
        "labels.csv": "file,label\n1.jpg,cat\n2.jpg,cat",
        "boxes.csv": "file,label,xmin,ymin,xmax,ymax\n1.jpg,cat,1,1,5,5\n2.jpg,cat,1,1,5,5",
    }
    files(src, texts)
    coco.save(src / "coco.json", coco.instances())
    values = np.arange(6).reshape(2, 3)
    os.mkdir("arrays")
    for name in ("a", "arrays/x", "arrays/y"):
        np.save(name, values)
    np.save("fortran", np.asfortranarray(values))
    np.savez("a", x=values)
    np.savez_compressed("zipped", x=values)


def converted(name, out, **options):
    kind, source, own = CONVERSIONS[name]
    return getattr(convert, kind)(source, out, shard_records=1, workers=1, **own, **options)


def rewrite(file, change=bytes):
    """Rewrites a file, and changes its modification time even if the clock is coarse."""
    path, time = Path(file), os.stat(file).st_mtime_ns + 10**10
    path.write_bytes(change(path.read_bytes()))
    os.utime(path, ns=(time, time))


def before(monkeypatch, owner, name, action):
    def hooked(*arguments, **options):
        action(*arguments)
        return real(*arguments, **options)

    real = getattr(owner, name)
    monkeypatch.setattr(owner, name, hooked)


def after_the_first_shard(monkeypatch, action):
    def chunks(order, start, stop):
        yield order.at(np.array([0]))
        if writers:
            writers.pop().flush()
            action(order.at(np.array([1]))[0])
        yield order.at(np.array([1]))

    writers = []
    before(monkeypatch, rs.RecordWriter, "fast_forward", writers.append)
    monkeypatch.setattr(Order, "chunks", chunks)


def check_refused(name, file, out, kept=0, **options):
    """Checks that the change stops the run with `kept` finished shards. Returns the message."""
    with pytest.raises(rs.SourceError, match="changed while it was being converted") as refusal:
        converted(name, out, **options)
    message = str(refusal.value)
    assert str(Path(file).absolute()) in message
    assert ("resume only if" in message) == (CONVERSIONS[name][0] == "arrays")
    assert not rs.is_complete(out)
    if kept:
        assert f"{kept} finished shard" in message and 'if_exists="resume"' in message
    else:
        assert not out.parent.exists() or not contents(out.parent)
    return message


def check_resumes_as_a_clean_run(name, out, kept, **options):
    assert converted(name, out, if_exists="resume", **options).stats.resumed == kept
    clean = out.parent.with_name("clean")
    converted(name, clean / out.name, **options)
    assert contents(out.parent) == contents(clean)


@pytest.mark.parametrize("change", [bytes, lambda data: b"\xff"], ids=["sound", "torn"])
@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("coco", "coco.json"),
        ("coco", "labels.txt"),
        ("voc", "xml/1.xml"),
        ("voc", "map.pbtxt"),
        ("voc", "split.txt"),
        ("imagenet", "truth.txt"),
        ("imagenet", "words.txt"),
        ("images", "truth.txt"),
        ("images", "labels.txt"),
        ("columns", "columns.csv"),
        ("lines", "columns.jsonl"),
        ("labels", "labels.csv"),
        ("boxes", "boxes.csv"),
    ],
)
def test_a_change_during_the_listing(name, file, change, out, monkeypatch):
    def if_it_is_read(*arguments):
        if str(Path(file).absolute()) in (str(getattr(each, "path", each)) for each in arguments):
            rewrite(file, change)

    readers = (text, "_bounded"), (voc_xml, "_content"), (json_stream, "_Text")
    for owner, reader in (*readers, (Table, "batches")):
        before(monkeypatch, owner, reader, if_it_is_read)
    check_refused(name, file, out, on_error="skip")


@pytest.mark.parametrize("file", ["npy", "npz"])
def test_an_array_that_changes_as_its_header_is_read(file, out, monkeypatch):
    before(monkeypatch, np.lib.format, "read_magic", lambda _: rewrite(f"a.{file}"))
    check_refused(file, f"a.{file}", out)


@EITHER_WAY
@pytest.mark.parametrize("change", [bytes, lambda data: data[:-20]], ids=["sound", "cut"])
@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("npy", "a.npy"),
        ("fortran", "fortran.npy"),
        ("folder", "arrays/y.npy"),
        ("npz", "a.npz"),
        ("zipped", "zipped.npz"),
        ("coco", "flat/{}.jpg"),
        ("voc", "flat/{}.jpg"),
        ("boxes", "flat/{}.jpg"),
        ("imagenet", "flat/{}.jpg"),
        ("imagenet", "xml/{}.xml"),
    ],
)
@pytest.mark.sweep
def test_a_change_between_two_records(name, file, change, on_error, out, monkeypatch):
    with monkeypatch.context() as patch:
        after_the_first_shard(patch, lambda index: rewrite(file.format(index + 1), change))
        check_refused(name, file.partition("{")[0], out, kept=1, on_error=on_error)
    if change is bytes:
        check_resumes_as_a_clean_run(name, out, 1, on_error=on_error)


def test_an_earlier_runs_shards_are_kept_too(out, monkeypatch):
    with monkeypatch.context() as patch:
        after_the_first_shard(patch, lambda _: rewrite("a.npy"))
        check_refused("npy", "a.npy", out, kept=1)
    with monkeypatch.context() as patch:
        before(patch, rs.RecordWriter, "fast_forward", lambda _: rewrite("a.npy"))
        check_refused("npy", "a.npy", out, kept=1, if_exists="resume")
    check_resumes_as_a_clean_run("npy", out, 1)


@pytest.mark.parametrize("change", [(b"2", b"9"), (b"2", b"")], ids=["other", "cut"])
@pytest.mark.parametrize(
    ("name", "old"),
    [
        ("columns", b"a\n1\n" + b"\n" * 99 + b"3\n" + b"\n" * 99 + b"2"),
        ("columns", b"a\n1\n" + b"\n" * 99 + b"3,4\n" + b"\n" * 99 + b"2"),
        ("lines", (b"\n" * 99).join(b'{"a": %d}' % n for n in (1, 3, 2))),
    ],
    ids=["sound", "flawed", "lines"],
)
def test_a_row_of_the_new_table_is_not_stored(name, old, change, out, monkeypatch):
    def once_a_row_is_written(writer, *_):
        writer.flush()
        if writer in writers and writer.stats.records:
            rewrite(file, lambda _: old.replace(*change))

    file, writers = CONVERSIONS[name][1], []
    rewrite(file, lambda _: old)
    options = {"shuffle": False, "on_error": "skip"}
    monkeypatch.setattr(rows, "_FIRST_PIECE", 16)
    monkeypatch.setattr(rows, "_GROWTH", 1)
    with monkeypatch.context() as patch:
        patch.setattr(columns, "ahead", nullcontext)
        before(patch, rs.RecordWriter, "fast_forward", writers.append)
        before(patch, rs.RecordWriter, "write_batch", once_a_row_is_written)
        before(patch, columns, "reject", once_a_row_is_written)
        check_refused(name, file, out, kept=(kept := 2 - (b"4" in old)), **options)
    with pytest.raises(rs.ExistsError, match="have changed"):
        converted(name, out, if_exists="resume", **options)
    rewrite(file, lambda _: old)
    check_resumes_as_a_clean_run(name, out, kept, **options)


@EITHER_WAY
@pytest.mark.parametrize("listed", [True, False], ids=["manifest", "none"])
@pytest.mark.parametrize("format", ["tfrecord", "idx", "hdf5"])
def test_a_dataset_that_changes(format, listed, on_error, out, monkeypatch):
    made("d/d", format, 2)
    paths = rs.open("d/d").files
    if not listed:
        os.remove("d/_d.manifest.json")
    before(monkeypatch, rs.RecordWriter, "fast_forward", lambda _: rewrite(paths[0]))
    with pytest.raises(rs.CorruptDataError, match="has changed") as refusal:
        convert.dataset(paths, out, on_error=on_error)
    assert ("resume only if" in str(refusal.value)) != listed
    assert not contents(out.parent)


@EITHER_WAY
@pytest.mark.parametrize("format", ["tfrecord", "hdf5"])
@pytest.mark.parametrize("name", ["voc", "imagenet"])
def test_an_image_that_changes_just_before_its_last_read(name, format, on_error, out, monkeypatch):
    def replace(field, image, job):
        if writers and image.name.endswith("2.jpg"):
            rewrite(image.name, lambda _: encoded(photo(5, 16, 32)))

    writers, options = [], {"format": format, "on_error": on_error, "shuffle": False}
    with monkeypatch.context() as patch:
        before(patch, rs.RecordWriter, "fast_forward", writers.append)
        before(patch, rs.Image, "_encode", replace)
        check_refused(name, "flat/2.jpg", out, kept=1, **options)
    check_resumes_as_a_clean_run(name, out, 1, **options)


@pytest.mark.parametrize("change", [rewrite, os.remove])
@pytest.mark.parametrize("file", ["flat/1.jpg", "xml/1.xml"])
@pytest.mark.parametrize("name", ["voc", "imagenet"])
def test_a_file_may_change_once_its_record_is_stored(name, file, change, out, monkeypatch):
    rewrite("xml/1.xml", lambda _: xml(("cat", 1, 1, 99, 5), size=None).encode())  # a finding
    before(monkeypatch, Job, "_findings", lambda job: change(file))
    assert converted(name, out).stats.records == 2


def test_the_old_dataset_stays(out, monkeypatch):
    converted("npy", out)
    old = contents(out.parent)
    after_the_first_shard(monkeypatch, lambda _: rewrite("a.npy"))
    with pytest.raises(rs.SourceError, match="changed while"):
        converted("npy", out, if_exists="overwrite")
    assert {k: v for k, v in contents(out.parent).items() if ".partial/" not in k} == old


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("coco", "coco.json"),
        ("voc", "xml/1.xml"),
        ("images", "truth.txt"),
        ("images", "flat/2.jpg"),
    ],
)
def test_a_file_may_change_before_or_after_its_only_read(name, file, out, monkeypatch):
    after_the_first_shard(monkeypatch, lambda _: rewrite(file))
    assert converted(name, out).stats.records == 2


def test_any_other_image_that_changes_as_it_is_read_is_a_bad_input(out, monkeypatch):
    def if_it_is_the_second(descriptor, data, job):
        if os.path.samestat(os.fstat(descriptor), os.stat("flat/2.jpg")):
            with open("flat/2.jpg", "ab") as file:
                file.write(b"more")

    os.utime("flat/2.jpg")  # so that it is read twice
    before(monkeypatch, watching, "still_holds", if_it_is_the_second)
    (reject,) = converted("images", out, on_error="skip").rejects
    assert "2.jpg: the file changed while it was read" in reject


def test_an_image_that_is_removed_is_a_bad_input(out, monkeypatch):
    after_the_first_shard(monkeypatch, lambda index: os.remove(f"flat/{index + 1}.jpg"))
    (reject,) = converted("voc", out, on_error="skip").rejects
    assert "cannot be read" in reject
