"""The engine by itself: its options, and a source that can be read only once."""

from itertools import islice

import pytest

import recstream as rs
from recstream import convert
from recstream.convert import Finding
from recstream.convert._engine import Request, Source, each, run
from support.errors import raises
from support.running import contents


class Lines(Source):
    """A source with no count, whose iterator cannot go back."""

    count = None
    schema = {"number": "int32"}  # noqa: RUF012
    fingerprint = "lines"
    listing_findings = (Finding("oddities", "lines.txt"),)

    def __init__(self, lines):
        self.lines = iter(lines)

    def write(self, writer, chunks):
        lines = islice(self.lines, next(each(chunks)), None)
        writer.write_many(lines, lambda line: {"number": int(line) if line.isdigit() else line})


def convert_lines(lines, out, **options):
    request = Request.parse("lines", out, {"shuffle": False, **options}, takes_images=False)
    return run(Lines(lines), request)


LINES = ["bad" if number == 4 else str(number) for number in range(35)]


@pytest.mark.filterwarnings("ignore:.*MXNet")
@pytest.mark.parametrize("format", ["tfrecord", "idx", "hdf5"])
def test_a_one_pass_source_resumes_to_a_clean_runs_bytes(tmp_path, format):
    def cut_short():
        yield from LINES[:28]
        raise RuntimeError("stopped")

    options = {"format": format, "shard_records": 10, "on_error": "skip", "if_exists": "resume"}
    out = tmp_path / "resumed/train"
    with pytest.raises(RuntimeError, match="stopped"):
        convert_lines(cut_short(), out, **options)
    report = convert_lines(LINES, out, **options)
    assert report.stats.resumed in (11, 21)  # the second shard may not have been finished
    assert (len(report.rejects), report.finding_counts) == (1, {"oddities": 1})
    assert [record["number"] for record in rs.open(out)] == [n for n in range(35) if n != 4]
    assert convert_lines(LINES, out, **options).stats.resumed == 35
    convert_lines(LINES, tmp_path / "clean/train", **options)
    assert contents(tmp_path / "resumed") == contents(tmp_path / "clean")
    with pytest.raises(rs.ExistsError, match="more arrived"):
        convert_lines([*LINES, "35"], out, **options)


def test_a_one_pass_source_has_a_dry_run(out):
    stats = convert_lines(LINES, out, dry_run=True).stats
    assert (stats.records, stats.rejected) == (34, 1) and not out.parent.exists()


@pytest.mark.parametrize("options", [{"shuffle": True}, {"part": (0, 2)}, {"shards": 2}], ids=str)
def test_what_needs_a_count_is_refused_without_one(out, options):
    with raises(rs.UsageError, cure=tuple(options)):
        convert_lines(LINES, out, **options)


def test_an_empty_one_pass_source_publishes_nothing(out):
    with pytest.raises(rs.SourceError, match="no records"):
        convert_lines([], out)
    assert not rs.is_complete(out)


@pytest.mark.parametrize("option", ["format", "on_error", "memory", "exif", "image_format"])
def test_options_are_checked_before_the_source_is_touched(tmp_path, out, option):
    with raises((rs.UsageError, rs.SchemaError), cure=option):
        convert.voc(tmp_path / "absent", out, **{option: "nonsense"})
