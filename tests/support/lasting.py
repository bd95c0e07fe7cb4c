"""Small runs with checkpoints, a shuffle or an append, for the sweeps to break at every step."""

import contextlib
from dataclasses import dataclass, field

import pytest

import recstream as rs
from recstream._formats import FORMATS
from recstream._formats.base import Format
from support.fitting import fit_schema, id_of
from support.jobs import convert, inputs, options_for

OLD, NEW = [100, 102, 103, 104, 106], [0, 2, 3, 4, 6]


def follows(format):
    """Whether datasets of this format can be appended to."""
    return type(format).dataset_files is Format.dataset_files


@dataclass(frozen=True)
class Run:
    options: dict
    base: dict | None = None  # the options of the dataset that the run appends to
    stop_after: int | None = None  # the number of inputs after which an earlier run stopped
    parts: list = field(default_factory=lambda: [None])

    def prepare(self, folder, format):
        if self.base is not None:
            if not follows(FORMATS[format]):
                pytest.skip("the format has files that describe the whole dataset")
            convert(folder, format, "error", start=100, **self.base)
        if self.stop_after:
            with contextlib.suppress(KeyError):
                self.go(folder, format, self.stop_after)

    def go(self, folder, format, stop=None, **more):
        """Runs the job. Calling it again after any failure resumes the job."""
        options = {"if_exists": "resume", "on_error": "skip", **options_for(format), **self.options}
        records = list(inputs(7, format=format))
        if self.parts != [None]:
            with contextlib.suppress(rs.IncompleteError):
                rs.merge(f"{folder}/t")  # which may have been cut short
        for part in self.parts:
            schema = part and {"label": "uint8", "pixels": rs.Array("uint8", (2, 3))}
            schema = None if self.base is not None else fit_schema(format, schema)
            with rs.RecordWriter(f"{folder}/t", schema, part=part, **options, **more) as writer:
                writer.attach("notes.txt", "some")
                for record in records[:stop] if not part else records[part[0] * 4 :][:4]:
                    writer.write(record)
                    writer.flush()
                if stop:
                    raise KeyError
        if self.parts != [None]:
            rs.merge(f"{folder}/t")

    @property
    def extends_shards(self):
        return self.base is not None and self.base.get("shard_records", 2) is not None


_ADDING = {"if_exists": "append", "append_id": "week 2"}
RUNS = {
    "checkpoints": Run({"checkpoint_seconds": 0}),
    "resumed checkpoints": Run({"checkpoint_seconds": 0, "shard_records": 4}, stop_after=3),
    "shuffle": Run({"shuffle": True, "shard_records": 3}),
    "resumed shuffle": Run({"shuffle": True, "checkpoint_seconds": 0, "shards": 2}, stop_after=4),
    "append": Run(_ADDING, base={}),
    "append to one file": Run({**_ADDING, "checkpoint_seconds": 0}, base={"shard_records": None}),
    "append in parts": Run(_ADDING, base={}, parts=[(0, 2), (1, 2)]),
}
EVERY_RUN = pytest.mark.parametrize("run", RUNS.values(), ids=list(RUNS))


def labels(path):
    return [int(id_of(record, "label")) for record in rs.open(path)]


def check_what_is_left(run, folder, closed=False):
    """A reader must see the old dataset, the new one or, unless appending to shards, none."""
    try:
        seen = sorted(labels(f"{folder}/t"))
    except (rs.IncompleteError, FileNotFoundError):
        assert not closed and not run.extends_shards
        return
    old = OLD if run.base is not None else []
    assert seen == sorted(old + NEW) or (old and seen == old and not closed)
    report = rs.verify(f"{folder}/t")
    assert report.ok and report.records == len(seen), report
    if run.extends_shards:
        assert sorted(labels(f"{folder}/t-*-of-*")) == seen
