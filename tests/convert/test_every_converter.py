"""What the converters share: their documentation, their options, and the paths that they take."""

import inspect
import ntpath
import os
import re
from types import SimpleNamespace
from unittest.mock import ANY, Mock

import pytest

import recstream as rs
from recstream import _platform, convert
from recstream._io import paths as storage_paths
from recstream.convert._dataset import copies
from recstream.convert._engine.output import Output
from recstream.convert._files import paths
from support.folders import encoded, tree
from support.samples import photo
from support.systems import POSIX_ONLY
from support.texts import byte_tokenizer
from support.voc import CAT, JPEG, files, voc_root, xml

pytestmark = pytest.mark.usefixtures("quick_syncs")

CONVERTERS = [name for name in convert.__all__ if name.islower()]


@pytest.mark.parametrize("name", CONVERTERS)
def test_a_docstring_explains_every_argument(name):
    function = getattr(convert, name)
    for argument in inspect.signature(function).parameters:
        assert re.search(rf"^ +\**{argument}: \S", function.__doc__, re.MULTILINE), argument


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("shufle", r"images\(\) has no option 'shufle' .did you mean 'shuffle'"),
        ("maxside", "did you mean 'max_side'"),
        ("total", "'total'"),
    ],
)
def test_an_unknown_option_is_refused_in_the_converters_name(src, out, option, message):
    with pytest.raises(TypeError, match=message):
        convert.images(tree(src, ["a.jpg"]), out, **{option: 1})


@pytest.mark.parametrize("name", sorted({*CONVERTERS} - {"dataset", "custom", "finding"}))
def test_a_url_for_a_source_is_refused_and_not_shown(src, out, name):
    options = {"images": src} if name == "coco" else {}
    options |= {"mask_dir": src} if name == "segmentation" else {}
    options |= {"tokenizer": byte_tokenizer(src)} if name == "text" else {}
    with pytest.raises(rs.UsageError, match=r"cannot be a URL|has a password") as refusal:
        getattr(convert, name)("s3://me:secret@bucket/photos", out, **options)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("name", ["images", "imagenet"])
def test_every_path_may_start_with_a_tilde(src, out, monkeypatch, name):
    monkeypatch.setenv("HOME", str(src))
    monkeypatch.setenv("USERPROFILE", str(src))
    files(src, {"flat/a.jpg": JPEG, "labels.txt": "cat\ndog", "truth.txt": "dog"})
    report = getattr(convert, name)(
        "~/flat", out, labels="~/labels.txt", ground_truth="~/truth.txt"
    )
    assert [entry.count for entry in report.classes] == [0, 1]


@POSIX_ONLY
def test_a_label_map_may_be_a_pipe(src, out):
    reading, writing = os.pipe()
    with open(writing, "wb") as pipe:
        pipe.write(b'item { id: 7 name: "cat" }')
    with open(reading, "rb"):
        convert.voc(voc_root(src, {"a": xml(CAT)}), out, labels=f"/dev/fd/{reading}")
    assert b"id: 7" in (out.parent / "label_map.pbtxt").read_bytes()


@pytest.mark.parametrize("name", ["images", "imagenet", "table"])
def test_images_skipped_for_their_size_get_a_warning(src, out, name):
    files(src, {"a/1.jpg": JPEG, "a/2.jpg": encoded(photo(0, 8, 8))})
    files(src, {"t.csv": "file,label\na/1.jpg,a\na/2.jpg,a"})
    source, options = (src / "t.csv", {"images": src}) if name == "table" else (src, {})
    with pytest.warns(RuntimeWarning, match="skipped 1 valid image .* size=HxW") as warned:
        getattr(convert, name)(source, out, format="idx", on_error="skip", **options)
    assert warned[-1].filename == __file__


def test_classes_that_differ_only_in_case_get_a_note(src, out):
    report = convert.voc(voc_root(src, {"a": xml(CAT, ("Cat", 1, 1, 5, 5))}), out)
    assert report.notes[-1].endswith("letter case differs: 'Cat' and 'cat'")


def test_folders_are_told_apart_on_a_drive_without_inodes(src, out, monkeypatch):
    def stat(path, real=os.stat, **options):
        status = real(path, **options)
        return os.stat_result((status[0], 0, *status[2:])) if is_source(path) else status

    def is_source(path):
        return not isinstance(path, int) and os.fsdecode(path).startswith(str(src))

    tree(src, ["a/1.jpg", "b/2.jpg"])
    monkeypatch.setattr(os, "stat", stat)
    assert convert.images(src, out).stats.records == 2


def test_on_windows_a_url_has_slashes_and_a_file_has_backslashes(monkeypatch):
    windows = SimpleNamespace(**{**vars(os), "path": ntpath, "sep": "\\"})
    for module in (storage_paths, paths, copies):
        monkeypatch.setattr(module, "os", windows)
    assert Output("s3://bucket/data/train").beside("a") == "s3://bucket/data/a"
    assert copies._beside("s3://bucket/train", SimpleNamespace(name="a")) == "s3://bucket/a"
    assert paths.below(r"\\?\C:\photos", "cat/a.jpg") == r"\\?\C:\photos\cat\a.jpg"


def test_the_files_of_tfds_change_by_the_calls_that_wait_for_a_reader(src, out, monkeypatch):
    """On Windows, a file that another conversion is reading cannot be replaced or removed."""
    replace, unlink = Mock(wraps=_platform.replace), Mock(wraps=_platform.unlink)
    monkeypatch.setattr(_platform, "replace", replace)
    monkeypatch.setattr(_platform, "unlink", unlink)
    info = str(out.parent / "dataset_info.json")
    convert.images(tree(src, ["a/1.jpg"]), out, tfds=True)
    replace.assert_any_call(ANY, info)
    convert.images(src, out, if_exists="overwrite")
    unlink.assert_any_call(info)
