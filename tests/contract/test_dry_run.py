import gc
import os
import tempfile

import pytest

from support.fitting import fit_key
from support.jobs import convert


@pytest.mark.sweep(most=3)
def test_it_tells_all_and_leaves_nothing(tmp_path, monkeypatch, format):
    real = convert(tmp_path / "real", format, "error")
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    dry = convert(tmp_path / "dry", format, "error", dry_run=True)
    for count in ("records", "rejected", "shards", "bytes_written"):
        assert getattr(dry.stats, count) == getattr(real.stats, count)
    assert list(map(str, dry.rejects())) == list(map(str, real.rejects()))
    label = fit_key(format, "label")
    assert [(error.position, error.field) for error in dry.rejects()] == [(1, label), (5, label)]
    assert dry.files == [] and not (tmp_path / "dry").exists()
    del dry
    gc.collect()
    assert os.listdir(tmp_path / "temporary") == []
