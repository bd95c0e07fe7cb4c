"""Ways to disturb a conversion, and to read what it wrote."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import recstream as rs
from recstream.convert._engine.order import Order
from support.running import contents


def plain(path, **options):
    """Returns the records with arrays as lists, so that `==` compares them."""
    return [
        {key: _listed(value) for key, value in record.items()}
        for record in rs.open(path, **options)
    ]


def _listed(value):
    if isinstance(value, list):
        return list(map(_listed, value))
    return value.tolist() if isinstance(value, np.ndarray) else value


def set_free_space(monkeypatch, free):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))


def check_resume(convert, folder, stop=25):
    """Stops `convert` after `stop` inputs, and checks that resuming gives a clean run's bytes."""

    def cut_short(order, start, end):
        yield order.at(np.arange(start, stop))
        raise RuntimeError("stopped")

    options = {"shard_records": 10, "if_exists": "resume"}
    with pytest.MonkeyPatch.context() as patch, pytest.raises(RuntimeError, match="stopped"):
        patch.setattr(Order, "chunks", cut_short)
        convert(folder / "resumed/train", **options)
    assert convert(folder / "resumed/train", **options).stats.resumed == stop // 10 * 10
    clean = convert(folder / "clean/train", **options)
    again = convert(folder / "resumed/train", **options)
    assert again.stats.resumed == clean.stats.records + clean.stats.rejected
    assert again.classes == clean.classes
    assert contents(folder / "resumed") == contents(folder / "clean")
