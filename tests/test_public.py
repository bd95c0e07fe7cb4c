"""The public surface. Each name in it is permanent, so a change here must be deliberate."""

import dataclasses
import inspect
import pkgutil
import re

import numpy as np
import pytest

import recstream as rs
import recstream.convert
import recstream.errors
import recstream.ray
import recstream.spark

SURFACE = """
Array(dtype, shape, *, as_bytes=False) .as_bytes .dtype .shape
Boxes(names, *, image, layout='xyxy', start=1, extra=None, masks=False, keypoints=None,
    normalized=False) .extra .image .keypoints .layout .masks .names .normalized
Conversion .count .examples
CorruptDataError <RecstreamError <ValueError .problem
Dataset .batches(size) .compression .files .format .metadata
    .part(rank, world_size, *, drop_remainder=False) .schema __getitem__ __iter__ __len__
DisturbedError <IncompleteError <OSError
ExistsError <RecstreamError <FileExistsError
File(suffix) .suffix
Image(format='auto', *, quality=95, mode=None, size=None, max_side=None, exif='apply',
    check='decode', describe=False) .check .describe .exif .format .inspect(image) .max_side .mode
    .quality .size
ImageFacts .size .orientation .stored_size .stored_format
IncompleteError <RecstreamError <RuntimeError
Info .path .state .format .compression .records .rejected .shards .size .files .pattern .schema
    .metadata .problems .notes
Label(names, *, start=0) .names
Mask(*, image) .image
NotFoundError <RecstreamError <FileNotFoundError
NotIndexableError <RecstreamError <TypeError
Optional(field) .field
Problem .reason .file .record .offset
RecordError(reason, position=None, field=None, source=None) <RecstreamError <ValueError .reason
    .position .field .source
RecordWriter(path, schema=None, *, format=None, compression=None, shard_size=None,
    shard_records=None, total=None, shards=None, memory='256MB', workers=None, if_exists='error',
    on_error='raise', max_errors=None, metadata=None, index=False, progress=False, part=None,
    spool_dir=None, dry_run=False, checkpoint_seconds=None, append_id=None, shuffle=False, seed=0,
    for_readers=None, storage_options=None)
    .abort() .attach(name, data) .close() .fast_forward() .files
    .flush() .pattern .rejects() .stats .write(record) .write_batch(columns) .write_many(items,
    fn=None, processes=False) __enter__ __exit__
RecstreamError <Exception
Report .records .files .problems .notes .ok __bool__
SchemaError <RecstreamError <ValueError
Sequence(field) .field
SourceError <RecstreamError <ValueError
Stats .records .rejected .filtered .resumed .converted .conversions .bytes_written .shards .seconds
    .caller_seconds .encoder_seconds .disk_seconds
TFRecordWriter(path, options=None, *, storage_options=None)
    .close() .flush() .write(record) __enter__ __exit__
UsageError <RecstreamError <ValueError
VersionError <RecstreamError <ValueError
info(path, *, fields=None, group=None, storage_options=None)
is_complete(path, *, storage_options=None)
merge(path, *, storage_options=None)
open(path, *, fields=None, group=None, decode=False, parse=True, transform=None,
    storage_options=None)
salvage(path, out, **options)
verify(path, *, deep=False, progress=False, storage_options=None)
ray.write(dataset, path, schema, *, concurrency=None, ray_remote_args=None, **options)
spark.write(dataframe, path, schema=None, **options)
convert.ClassCount .name .id .count
convert.Finding .kind .file .detail
convert.Report .folder .pattern .files .stats .classes .counted .nested .ignored .findings
    .finding_counts .findings_file .rejects .rejects_file .notes .dry_run .free_space .scratch_size
    .part
convert.Tally .count .examples
convert.arrays(src, out, *, keys=None, as_bytes=False, **options)
convert.coco(src, out, *, images, masks=False, keypoints=False, captions=None, normalized=False,
    labels=None, label_start=None, **options)
convert.custom(items, load, schema, out, *, name=None, label=None, group=None, **options)
convert.dataset(src, out, *, seed=None, labels=None, label_start=None, drop=(), fields=None,
    group=None, **options)
convert.finding(kind, detail='')
convert.imagenet(src, out, *, labels=None, label_start=None, ground_truth=None, words=None,
    boxes=None, **options)
convert.images(src, out, *, labels=None, label_start=None, ground_truth=None, **options)
convert.pairs(src, out, *, fields=None, **options)
convert.segmentation(src, out, *, mask_dir, mask_suffix=None, image_suffix=None, split=None,
    labels=None, label_start=None, **options)
convert.table(src, out, *, images=None, labels=None, label_start=None, column=None, box_layout=None,
    normalized=False, pixels=None, drop=(), **options)
convert.text(src, out, *, tokenizer, field=None, document=None, end_token=None, pack=None,
    seed=None, **options)
convert.voc(src, out, *, images=None, split=None, normalized=False, labels=None, label_start=None,
    **options)
convert.yolo(src, out, *, split=None, masks=False, keypoints=False, labels=None, label_start=None,
    **options)
"""


PROTOCOLS = ["__bool__", "__enter__", "__exit__", "__getitem__", "__iter__", "__len__"]
NAMED = {
    **{name: getattr(rs, name) for name in rs.__all__},
    **{f"ray.{name}": getattr(rs.ray, name) for name in rs.ray.__all__},
    **{f"spark.{name}": getattr(rs.spark, name) for name in rs.spark.__all__},
    **{f"convert.{name}": getattr(rs.convert, name) for name in rs.convert.__all__},
}


def attributes(kind):
    """Those of its objects that are neither methods nor properties."""
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    return (
        [name for name in vars(kind("")) if name[0] != "_"] if issubclass(kind, Exception) else []
    )


def members(kind):
    """Its methods and properties, but for those that every exception has."""
    names = set(dir(kind)) - {*dir(OSError), *attributes(kind)}
    return sorted(name for name in names if not name.startswith("_"))


def parameters(function):
    signature = inspect.signature(function)
    given = (each for each in signature.parameters.values() if each.name != "self")
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in given]))


def description(name, thing):
    if not inspect.isclass(thing):
        return name + parameters(thing)
    # Callers only read the dataclasses, so their constructors are not pinned.
    is_called = inspect.isfunction(thing.__init__) and not dataclasses.is_dataclass(thing)
    is_called &= thing is rs.RecordError or not issubclass(thing, (Exception, rs.Dataset))
    words = [name + (parameters(thing) if is_called else "")]
    if issubclass(thing, Exception):
        words += [f"<{base.__name__}" for base in thing.__bases__]
    words += [f".{attribute}" for attribute in attributes(thing)]
    for member in members(thing):
        found = getattr(thing, member)
        words.append(f".{member}{parameters(found) if callable(found) else ''}")
    return " ".join(words + [method for method in PROTOCOLS if hasattr(thing, method)])


def test_the_names_and_signatures():
    pinned = [" ".join(entry.split()) for entry in re.split(r"\n(?=\S)", SURFACE.strip())]
    assert [description(name, thing) for name, thing in NAMED.items()] == pinned


def test_the_modules():
    modules = {module.name for module in pkgutil.iter_modules(rs.__path__) if module.name[0] != "_"}
    assert modules == {"convert", "errors", "ray", "spark"}
    assert {name for name in dir(rs) if name[0] != "_"} == {*rs.__all__, *modules}
    errors = {name for name in rs.__all__ if name.endswith("Error")}
    assert set(rs.errors.__all__) == errors
    for module in (rs, rs.convert, rs.errors, rs.ray, rs.spark):
        assert module.__doc__
        for name, thing in vars(module).items():
            if name[0] != "_" and getattr(thing, "__module__", None) == module.__name__:
                assert name in module.__all__


def test_objects_have_no_other_attributes(tmp_path):
    schema = {
        "image": rs.Image(),
        "boxes": rs.Boxes(["a"], image="image"),
        "mask": rs.Mask(image="image"),
        "label": rs.Optional(rs.Label(["a"])),
        "steps": rs.Sequence(rs.Array("int8", 2)),
    }
    pixels = np.zeros((2, 2), np.uint8)
    with (
        rs.RecordWriter(tmp_path / "a", schema) as writer,
        rs.TFRecordWriter(tmp_path / "b") as plain,
    ):
        writer.write({"image": pixels, "boxes": [], "mask": pixels, "steps": []})
    fields = *schema.values(), schema["label"].field, schema["steps"].field
    for each in (*fields, writer, plain, rs.open(tmp_path / "a")):
        assert [name for name in vars(each) if name[0] != "_"] == []


@pytest.mark.parametrize("name", NAMED)
def test_it_has_a_docstring_of_its_own(name):
    thing = NAMED[name]
    assert thing.__doc__ and not thing.__doc__.startswith(f"{thing.__name__}(")
    if inspect.isclass(thing):
        for member in members(thing):
            assert getattr(thing, member).__doc__, member
        for attribute in attributes(thing):
            assert re.search(rf"^ +{attribute}: \S", thing.__doc__, re.MULTILINE), attribute


def test_a_dataset_comes_only_from_open():
    with pytest.raises(TypeError, match=r"use rs\.open"):
        rs.Dataset("data/train")
