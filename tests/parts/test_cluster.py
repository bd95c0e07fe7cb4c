"""The driver behind the Ray sink, with this process for its engine."""

import pytest

import recstream as rs
from recstream._writer.cluster import Driver
from support.errors import OVERWRITE, raises
from support.running import names, run

SCHEMA = {"id": "int64"}


def test_only_the_receipts_that_it_is_given_count(tmp_path):
    with Driver(tmp_path / "t", SCHEMA, {}) as driver:
        attempts = [driver.plan.write(task, [{"id": [n]}]) for n, task in enumerate([1, 0, 0, 1])]
        driver.publish([attempts[1], attempts[3]], rows=2)
    assert [record["id"] for record in rs.open(tmp_path / "t")] == [1, 3]
    assert "_t.partial" not in names(tmp_path)


@pytest.mark.parametrize(("suffix", "rows", "words"), [("", 2, "2 rows"), ("x", 1, "nodes share")])
def test_receipts_that_do_not_account_for_every_row(tmp_path, suffix, rows, words):
    with (
        pytest.raises(rs.IncompleteError, match=words),
        Driver(tmp_path / "t", SCHEMA, {}) as driver,
    ):
        driver.publish([driver.plan.write(0, [{"id": [0]}]) + suffix], rows)
    assert not names(tmp_path)


def test_after_a_killed_driver_every_way_in_says_to_overwrite(tmp_path):
    script = """
    from recstream._writer.cluster import Driver
    Driver(sys.argv[1], {"id": "int64"}, {}).plan.write(0, [{"id": [0]}])
    os._exit(0)
    """
    run(script, path := tmp_path / "t")
    for call in (rs.merge, rs.open, lambda path: Driver(path, SCHEMA, {})):
        with raises(rs.RecstreamError, cure=OVERWRITE) as caught:
            call(path)
        assert "merge" not in str(caught.value)
    with Driver(path, SCHEMA, {"if_exists": "overwrite"}) as driver:
        driver.publish([driver.plan.write(0, [{"id": [7]}])], rows=1)
    assert list(rs.open(path)) == [{"id": 7}]


@pytest.mark.parametrize("option", [{"total": 1}, {"part": (0, 1)}, {"if_exists": "resume"}])
def test_options_that_tasks_cannot_have(tmp_path, option):
    with pytest.raises(rs.UsageError, match=r"leave it out|cannot resume"):
        Driver(tmp_path / "t", SCHEMA, option)
