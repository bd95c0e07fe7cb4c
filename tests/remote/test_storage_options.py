"""`storage_options` reach every request, from any thread or process, and nothing else."""

import json
import pickle
import traceback

import fsspec
import numpy as np
import pytest

import recstream as rs
from recstream import convert
from recstream._cli.app import app
from recstream._formats import FORMATS
from recstream._io.access import Access
from recstream._writer.cluster import Driver
from support.errors import raises
from support.fitting import fit_schema
from support.jobs import inputs, options_for
from support.objects import Objects
from support.parts import SCHEMA
from support.running import write
from support.stores import URL

KEY = {"secret": "open-sesame"}
GIVEN = {"storage_options": KEY}


class Guarded(Objects):
    """A store that accepts only anonymous callers in `bucket/public`, and only `KEY` elsewhere."""

    def __init__(self, secret=None, **options):
        super().__init__(**options)
        self.secret = secret

    def request(self, call, path, act):
        if self.secret != (None if "bucket/public" in path else KEY["secret"]):
            raise PermissionError(f"{self.secret} is not the secret")
        return super().request(call, path, act)


@pytest.fixture(autouse=True)
def guarded(objects):
    fsspec.register_implementation("objects", Guarded, clobber=True)
    yield
    assert not any(b"sesame" in data for data in objects.store.values())


@pytest.mark.parametrize("format", FORMATS)
def test_each_function_in_each_format(tmp_path, format):
    given = {"spool_dir": tmp_path, "shard_records": 2, **GIVEN}
    job, path = {"on_error": "skip", **options_for(format), **given}, f"{URL}/t"
    job["schema"] = fit_schema(format, SCHEMA)
    for number in range(2):
        with rs.RecordWriter(path, part=(number, 2), **job) as writer:
            writer.write_many(inputs(7, 7 * number, format))
    merged = rs.merge(path, **GIVEN)
    with rs.RecordWriter(path, if_exists="append", shuffle=True, **job) as writer:
        writer.write_many(inputs(7, 14, format))
    assert writer.pattern and len(list(writer.rejects())) == writer.stats.rejected
    count = merged.records + writer.stats.records
    dataset = pickle.loads(pickle.dumps(rs.open(path, **GIVEN)))
    assert len(list(dataset)) == count and dataset.schema
    assert dataset.compression or dataset[count - 1]
    assert rs.is_complete(path, **GIVEN) and rs.info(URL, **GIVEN)[0].records == count
    assert rs.verify(f"{URL}/t*", deep=True, **GIVEN).records == count
    assert convert.dataset(path, f"{URL}/copy", format=format, **given).stats.records == count
    assert rs.salvage(path, f"{URL}/saved", **given).records == count
    with pytest.raises(PermissionError):
        rs.open(path)


def test_side_files_tables_and_the_stand_in(tmp_path):
    rows = [{"id": n} for n in range(5)]
    write(f"{URL}/train.tar", rows, shard_records=2, for_readers=["wids", "dali"], **GIVEN)
    assert rs.verify(f"{URL}/train.tar", **GIVEN).ok
    write(f"{URL}/in/a.parquet", rows, **GIVEN)
    report = convert.table(f"{URL}/in/*.parquet", f"{URL}/table/train", spool_dir=tmp_path, **GIVEN)
    assert report.stats.records == 5 and "sesame" not in f"{report} {report!r}"
    with rs.TFRecordWriter(f"{URL}/lone", **GIVEN) as writer:
        writer.write(b"a")
    assert list(rs.open(f"{URL}/lone", **GIVEN)) == [b"a"]


@pytest.mark.parametrize("name", [n for n in convert.__all__ if n.islower() and n != "finding"])
def test_each_converter_checks_them_first(name, tmp_path):
    arguments = ([], len, None) if name == "custom" else (tmp_path,)
    with raises(rs.UsageError, cure="storage_options") as caught:
        getattr(convert, name)(*arguments, f"{URL}/t", storage_options="open-sesame")
    assert "sesame" not in str(caught.value)


def test_a_callers_own_code_is_not_given_them():
    write(public := "objects://bucket/public/t", [{"id": 7}])

    def load(item):
        return rs.open(public)[0]

    items = (n for n in range(3) if load(n))
    report = convert.custom(items, load, None, f"{URL}/t", name=lambda n: n + len(load(n)), **GIVEN)
    assert report.stats.records == 3
    assert list(rs.open(f"{URL}/t", transform=load, **GIVEN)) == [{"id": 7}] * 3


def test_they_reach_a_clusters_tasks():
    with Access(KEY).in_force():
        driver = Driver(f"{URL}/t", {"id": "int64"}, GIVEN)
    with driver:
        assert "sesame" not in repr(driver.plan)
        driver.publish([pickle.loads(pickle.dumps(driver.plan)).write(0, [{"id": [1]}])])
    assert list(rs.open(URL, **GIVEN)) == [{"id": 1}]


def test_each_command_takes_them(tmp_path, capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as caught:
            app([*map(str, arguments), "--storage-options", json.dumps(KEY)])
        said = "".join(capsys.readouterr())
        assert caught.value.code == 0 and "sesame" not in said, said

    np.save(tmp_path / "x.npy", np.zeros((3, 8, 8), np.uint8))
    run("convert", "arrays", tmp_path / "x.npy", path := f"{URL}/t", "--part", "0/1")
    for command in ("merge", "info", "head", "verify"):
        run(command, path)
    run("salvage", path, f"{URL}/saved")


@pytest.mark.parametrize(
    "given",
    [
        {"objects": KEY, "s3": {"anon": True}},
        {"secret": "wrong", "objects://bucket/": KEY, "objects://other": {"secret": "wrong"}},
        {"objects": {"secret": "wrong"}, "objects://bucket": KEY},
    ],
)
def test_those_of_a_scheme_or_of_a_bucket(given):
    assert write(f"{URL}/t", [b""], storage_options=given).stats.records == 1


@pytest.mark.parametrize(
    "given", [{"objects://bucket/out": KEY}, {"objects://bucket": "x"}, {1: 2}, {"asynchronous": 1}]
)
def test_what_is_refused(given):
    with raises(rs.UsageError, match="storage_options"):
        rs.RecordWriter(f"{URL}/t", storage_options=given)


def test_a_driver_that_quotes_a_value():
    with pytest.raises(PermissionError, match="<secret> is not the secret") as caught:
        rs.RecordWriter(f"{URL}/t", storage_options={"secret": "guess" + "-what"})
    assert "guess-what" not in "".join(traceback.format_exception(caught.value))


def test_parts_of_a_value_are_hidden_too():
    options = {"a": {"url": "https://me@inner.example:9000"}, "text": "Name=prod;Key=c2VjcmV0=="}
    said = Access(options).hidden_in("inner.example refused c2VjcmV0== for prod")
    assert said == "<url> refused <text> for <text>"
