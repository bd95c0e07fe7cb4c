"""The converters write every format, and read it."""

from functools import partial
from operator import attrgetter

import numpy as np
import pytest

import recstream as rs
from contract.asking import IMAGES, holds, holds_images, write
from recstream import convert
from recstream._formats import FORMATS
from support.conversions import plain
from support.datasets import SCHEMA, rows
from support.errors import raises
from support.fitting import fit_all, fit_schema, holds_several
from support.folders import encoded, tree
from support.hdf5 import assert_same
from support.running import contents
from support.samples import photo

GREYS = [photo(seed, 6, 8)[..., 0] for seed in range(4)]


@pytest.fixture
def greys(can):
    return GREYS if holds_images(can) else [grey.ravel() for grey in GREYS]


@pytest.fixture
def sources(tmp_path, can, greys):
    """For each converter, a function of the output and the options."""
    files = {f"{'cd'[n // 2]}/{n}.png": encoded(grey, "PNG") for n, grey in enumerate(GREYS)}
    np.save(tmp_path / "x.npy", np.stack(greys))
    write(tmp_path / "source", fit_all(can, rows(5)), fit_schema(can, SCHEMA))
    return {
        "images": partial(convert.images, tree(tmp_path / "images", files), shuffle=False),
        "arrays": partial(convert.arrays, tmp_path / "x.npy", keys={"x": "x"}),
        "dataset": partial(convert.dataset, tmp_path / "source"),
    }


@IMAGES
def test_images_have_the_keys_of_its_conventions(tmp_path, sources, can, compression):
    sources["images"](out := tmp_path / "out/t", format=can.name, compression=compression)
    records = list(rs.open(out, decode=True))
    for record, grey in zip(records, GREYS, strict=True):
        np.testing.assert_array_equal(np.atleast_3d(record[can.conventions.image])[..., 0], grey)
    assert [record[can.conventions.label] for record in records] == [0, 0, 1, 1]
    assert rs.open(out).format == can.name and rs.verify(out, deep=True).ok


@pytest.mark.formats(that=lambda can: not holds_images(can))
def test_images_are_refused_before_anything_is_made(tmp_path, sources, can):
    with raises(rs.RecstreamError, can.title):
        sources["images"](tmp_path / "out/t", format=can.name)
    assert not (tmp_path / "out").exists()


def test_arrays(tmp_path, sources, greys, format):
    sources["arrays"](tmp_path / "out/t", format=format)
    assert_same(list(rs.open(tmp_path / "out/t")), [{"x": grey} for grey in greys])


@pytest.mark.sweep(most=8)
@pytest.mark.formats(that=attrgetter("suffixes"))
@pytest.mark.parametrize(
    ("source", "options"),
    [("images", {}), ("images", {"size": (3, 4)}), ("arrays", {}), ("dataset", {})],
    ids=str,
)
def test_a_suffix_and_the_option_give_the_same(tmp_path, sources, can, source, options):
    sources[source](by_suffix := tmp_path / f"a/t{can.suffixes[0]}", **options)
    sources[source](by_option := tmp_path / "b/t", format=can.name, **options)
    assert rs.open(by_suffix).format == rs.open(by_option).format == can.name
    assert rs.open(by_suffix).schema == rs.open(by_option).schema
    assert plain(by_suffix) == plain(by_option)


@pytest.mark.sweep(most=3)
def test_a_dataset_goes_to_every_format_and_back(tmp_path, can, kind):
    schema = {**SCHEMA, "label": rs.Label(["cat", "dog"])}
    records = [{**row, "label": row["id"] % 2} for row in rows(7)]
    write(source := tmp_path / "t", records, schema, shard_records=3, metadata={"a": 1}, **kind)
    schema, records = fit_schema(can, schema), fit_all(can, records)
    for other in FORMATS:
        if not all(holds(FORMATS[other], field) for field in schema.values()):
            with raises(rs.RecstreamError, FORMATS[other].title):
                convert.dataset(source, tmp_path / other / "there", format=other)
            assert not holds_several(can) or not holds_several(other)
            continue
        convert.dataset(source, there := tmp_path / other / "there", format=other)
        convert.dataset(there, back := tmp_path / other / "back", **kind)
        for dataset, format in [(rs.open(there), other), (rs.open(back), can.name)]:
            assert (dataset.format, dataset.schema, dataset.metadata["a"]) == (format, schema, 1)
            assert_same(list(dataset), records)


@pytest.mark.sweep(most=4)
def test_a_dataset_is_shuffled_alike_in_every_format(tmp_path, can, kind):
    write(tmp_path / "ours", rows(20), SCHEMA, shard_records=7, **kind)
    write(tmp_path / "default", fit_all(can, rows(20)), fit_schema(can, SCHEMA))
    convert.dataset(tmp_path / "ours", tmp_path / "a", seed=1, **kind)
    convert.dataset(tmp_path / "default", tmp_path / "b", seed=1)
    assert plain(tmp_path / "a") == plain(tmp_path / "b") != plain(tmp_path / "ours")


@pytest.mark.parametrize("source", ["images", "arrays", "dataset"])
def test_a_finished_conversion_is_not_done_again(tmp_path, sources, can, format, source):
    if source == "images" and not holds_images(can):
        pytest.skip("it holds no images")
    options = {"format": format, "shard_records": 2, "if_exists": "resume"}
    first, before = sources[source](tmp_path / "out/t", **options), contents(tmp_path / "out")
    assert sources[source](tmp_path / "out/t", **options).stats.resumed == first.stats.records
    assert contents(tmp_path / "out") == before
