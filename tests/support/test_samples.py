"""Tests on real files may skip only if nobody said where the files are."""

from pathlib import Path

import pytest

from support import samples


@pytest.mark.parametrize("name", ["missing", "empty"])
@pytest.mark.parametrize("is_named", [False, True])
def test_without_the_files(
    name: str, is_named: bool, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    (tmp_path / "empty").mkdir()
    monkeypatch.setattr(samples, "REAL_DATA", tmp_path)
    monkeypatch.setattr(samples, "_NAMED", str(tmp_path) if is_named else None)
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception), match=name) as caught:
        samples.real(name)
    assert caught.type is (pytest.fail.Exception if is_named else pytest.skip.Exception)
