"""The dry run, resume, parts, splits and append, for YOLO, masks, pairs, archives and custom."""

import numpy as np
import pytest

import recstream as rs
from recstream import convert
from support.archives import packed
from support.conversions import plain
from support.masks import png
from support.running import contents
from support.voc import HEIGHT, JPEG, WIDTH, files

pytestmark = pytest.mark.usefixtures("quick_syncs")

KINDS = ["yolo", "segmentation", "pairs", "custom", "images.zip", "images.tar.gz", "yolo.tar.gz"]


def load(n):
    if n % 4 == 0:
        convert.finding("fours")
    return {"n": n, "label": n % 2}


@pytest.fixture(params=KINDS)
def source(request, src):
    """`source(count)` creates `count` inputs, and returns a function that converts them."""
    kind, dot, suffix = request.param.partition(".")

    def source(count):
        if kind == "custom":
            schema = {"n": "int64", "label": rs.Label(["a", "b"])}
            return lambda out, **options: convert.custom(range(count), load, schema, out, **options)
        for n in range(count):
            beside = {
                "yolo": {
                    f"b/{n}.txt": f"0 0 0 .5 0 .5 {1.1 if n % 4 else 1}",
                    "data.yaml": "train: b\nnames: [a]",
                },
                "segmentation": {f"b/{n}_mask.png": png(np.full((HEIGHT, WIDTH), n % 3))},
                "pairs": {f"b/{n}.txt": str(n)},
            }
            folder = "a" if kind == "images" and n % 2 else "b"
            files(src, {f"{folder}/{n}.jpg": JPEG, **beside.get(kind, {})})
        root = packed(src, dot + suffix) if suffix else src
        own = {"yolo": {"masks": True}, "segmentation": {"mask_dir": root, "labels": ["a", "b"]}}
        return lambda out, **options: getattr(convert, kind)(
            root, out, **own.get(kind, {}), **options
        )

    return source


def unordered(*outs):
    records = (record for out in outs for record in plain(out))
    return sorted(repr({**record, "image/source_id": 0}) for record in records)


def facts(report):
    return (
        report.stats.records,
        report.classes,
        report.finding_counts,
        sorted(map(repr, report.findings)),
    )


def test_a_dry_run_and_a_resume_report_what_a_clean_run_does(source, tmp_path, monkeypatch):
    run, real = source(36), rs.RecordWriter.write_many
    options = {"shard_records": 10, "if_exists": "resume"}
    dry = run(tmp_path / "dry/train", dry_run=True, **options)
    clean = run(tmp_path / "clean/train", **options)
    assert facts(dry) == facts(clean) and dry.stats.bytes_written == clean.stats.bytes_written
    assert not (tmp_path / "dry").exists()

    def stopping(writer, items, *fn):
        real(writer, (item for _, item in zip(range(25), items, strict=False)), *fn)
        writer.flush()
        if writer.stats.records == 25:
            raise InterruptedError

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(rs.RecordWriter, "write_many", stopping)
        run(tmp_path / "resumed/train", **options)
    resumed = run(tmp_path / "resumed/train", **options)
    assert resumed.stats.resumed >= 20 and facts(resumed) == facts(clean)
    assert facts(run(tmp_path / "resumed/train", **options)) == facts(clean)
    assert contents(tmp_path / "resumed") == contents(tmp_path / "clean")


@pytest.mark.sweep(most=2)
def test_parts_splits_and_additions_hold_each_input_once(source, tmp_path):
    splits, folder = {"splits": {"a": 0.5, "b": 0.5}, "if_exists": "append"}, tmp_path / "split"
    source(10)(folder / "{split}", **splits)
    run = source(16)
    assert sum(report.stats.records for report in run(folder / "{split}", **splits).values()) == 6
    for part in range(3):
        run(tmp_path / "parts/train", part=(part, 3))
    rs.merge(tmp_path / "parts/train")
    run(tmp_path / "whole/train")
    whole = unordered(tmp_path / "whole/train")
    assert unordered(tmp_path / "parts/train") == whole == unordered(folder / "a", folder / "b")
    assert len(set(whole)) == 16
