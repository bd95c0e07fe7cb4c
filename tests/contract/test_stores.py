"""Writing to an object store and reading from it give the same results as on a local disk."""

import os
import pickle

import numpy as np
import pytest

import recstream as rs
from contract.asking import is_indexable, write
from support.errors import RESUME, raises
from support.fitting import fit_all
from support.running import contents
from support.stores import SCHEMA, URL, convert, final, rows


def upload(objects, folder):
    objects.store = {f"bucket/out/{name}": data for name, data in contents(folder).items()}


def plain(records):
    return [{key: np.asarray(value).tolist() for key, value in r.items()} for r in records]


def test_the_bytes_of_a_local_run(tmp_path, objects, format):
    convert(tmp_path / "local", None, format, "error")
    with pytest.raises(KeyError):
        convert(URL, tmp_path / "spool", format, "error", count=6, stop=True)
    assert not final(objects)
    with raises(rs.ExistsError, cure=RESUME):
        convert(URL, tmp_path / "spool", format, "error")
    writer = convert(URL, tmp_path / "spool", format, "resume")
    assert objects.below("out") == contents(tmp_path / "local")
    assert writer.stats.resumed == 5 and [e.position for e in writer.rejects()] == [1, 5]
    assert writer.pattern.startswith(f"{URL}/t-?????-of") and writer.files[0].startswith(URL)
    assert convert(URL, tmp_path / "spool", format, "resume").stats.resumed == 7
    assert not list(tmp_path.glob("spool/*"))


@pytest.mark.sweep(most=2)
def test_every_way_to_name_it(tmp_path, objects, can, kind):
    write(tmp_path / "t", rows(), SCHEMA, shard_records=120, **kind)
    upload(objects, tmp_path)
    (found,), written = rs.info(URL), fit_all(can, rows())
    assert (found.state, found.size) == ("complete", rs.info(tmp_path)[0].size)
    for path in (f"{URL}/t", URL, f"{URL}/", f"{URL}/t-*", found.pattern, found.files):
        dataset = pickle.loads(pickle.dumps(rs.open(path)))
        assert dataset.files == found.files and plain(dataset) == plain(written)
    if is_indexable(can, kind["compression"]):
        assert plain([dataset[250], dataset[3]]) == plain([written[250], written[3]])
    assert rs.is_complete(f"{URL}/t") and rs.verify(URL, deep=True).records == 300


@pytest.mark.sweep
@pytest.mark.parametrize("harm", ["flip", "cut", "remove", "no manifest"])
def test_damage(tmp_path, objects, kind, harm):
    write(tmp_path / "t", rows(), SCHEMA, shard_records=120, **kind)
    file = max(tmp_path.glob("t-00001*"), key=lambda path: path.stat().st_size)
    data = bytearray(file.read_bytes())
    data[100_000] ^= harm == "flip"
    file.write_bytes(data if harm == "flip" else data[:200_000])
    if harm in ("remove", "no manifest"):
        (file if harm == "remove" else tmp_path / "_t.manifest.json").unlink()
    upload(objects, tmp_path)
    report = rs.verify(URL)
    local = str(rs.verify(tmp_path)).replace(f"{tmp_path}{os.sep}", f"{URL}/")
    assert not report.ok and str(report) == local
