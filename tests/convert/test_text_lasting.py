"""`convert text` with the engine's options: resume, shuffle, parts, splits, append and dry run."""

import json
import random
import shutil
import signal

import pytest

import recstream as rs
from recstream import convert
from recstream.convert._text import encoding, records
from recstream.convert._text.tokenizer import Tokenizer
from support.conversions import plain
from support.errors import raises
from support.memory import LINUX_ONLY
from support.running import contents, run
from support.systems import POSIX_ONLY
from support.texts import END, byte_tokenizer, json_lines, packed, texts_in, tokens
from support.voc import files

TEXTS = [f"text {number} " + "x" * (number * 7 % 30) for number in range(120)]
SPLITS = {"train": 0.7, "val": 0.3}


def spread(folder, texts):
    """Spreads the texts over three files."""
    return files(folder, {f"{n}.jsonl": json_lines(texts[40 * n :][:40]) for n in range(3)})


@pytest.fixture(autouse=True)
def corpus(src, monkeypatch):
    monkeypatch.setattr(encoding, "_LARGEST", 300)
    spread(src, TEXTS)


def stopped(tokenized, after, **options):
    """Runs the conversion, and stops it after `after` calls to the writer."""

    def write(self, *arguments, real=records.Records._write):
        real(self, *arguments)
        self._writer.flush()
        if next(left, None) is None:
            raise RuntimeError("stopped")

    left = iter(range(after))
    with pytest.MonkeyPatch.context() as patch, pytest.raises(RuntimeError, match="stopped"):
        patch.setattr(records.Records, "_write", write)
        tokenized(**options)


@pytest.mark.parametrize("pack", [None, 7, 64])
@pytest.mark.parametrize(
    "way",
    [{"shard_records": 4, "checkpoint_seconds": None}, {"checkpoint_seconds": 0}, {"seed": 1}],
    ids=["shards", "checkpoints", "shuffle"],
)
def test_a_resume_tokenizes_only_the_rest(tmp_path, src, tokenized, monkeypatch, sample, pack, way):
    rng = random.Random(0)
    spread(src, [rng.choice([None, "", *[text] * 8]) for text in TEXTS])
    options = {"pack": pack, "end_token": END, "on_error": "skip", "if_exists": "resume", **way}
    seen, encode = [], Tokenizer.encode
    monkeypatch.setattr(Tokenizer, "encode", lambda *a: (seen.extend(a[1]), encode(*a))[1])
    clean = tokenized(out=tmp_path / "clean/train", **options)
    for after in sample(range(10, 20), 1):
        out = tmp_path / f"{after}/train"
        stopped(tokenized, after, out=out, **options)
        monkeypatch.setattr(encoding, "_LARGEST", rng.randrange(100, 300))
        stopped(tokenized, 1, out=out, **options)
        seen.clear()
        report = tokenized(out=out, **options)
        assert contents(out.parent) == contents(tmp_path / "clean")
        assert report.notes == clean.notes
        inputs = report.stats.records + report.stats.rejected + report.stats.filtered
        assert len(seen) < len(TEXTS) * (1 - report.stats.resumed / inputs) + 20 < len(TEXTS) + 5
        seen.clear()
        assert tokenized(out=out, **options).stats.resumed == inputs and not seen
        monkeypatch.setattr(encoding, "_LARGEST", 300)


def test_a_resume_inside_one_long_document(src, out, tokenized):
    spread(src, texts := ["ab" * 50, "c" * 1000, None, "d"])
    options = {"pack": 8, "end_token": END, "shard_records": 50, "if_exists": "resume"}
    with raises(rs.RecordError, "line 3") as caught:
        tokenized(**options)
    assert "repair it and start again" in "".join(
        getattr(caught.value, "__notes__", [str(caught.value)])
    )
    assert tokenized(on_error="skip", **options).stats.resumed >= 100
    assert tokens(out) == packed(texts, 8)


KILLED = """
from recstream import convert
from recstream.convert._text import encoding, records
encoding._LARGEST, add = 300, records.Packs.add
def dying(self, some):
    add(self, some)
    self._writer.flush()
    if self.documents > 70:
        os.kill(os.getpid(), 9)
records.Packs.add = dying
convert.text(*sys.argv[1:3], tokenizer=sys.argv[3], pack=16, checkpoint_seconds=0)
"""


@POSIX_ONLY
def test_a_kill(tmp_path, src, tokenized):
    out = tmp_path / "killed/train.h5"
    ended = run(KILLED, src, out, tmp_path / "tokenizer.json", check=False)
    assert ended.returncode == -signal.SIGKILL
    assert tokenized(out=out, pack=16, if_exists="resume").stats.resumed > 80
    tokenized(out=tmp_path / "clean/train.h5", pack=16)
    assert contents(out.parent) == contents(tmp_path / "clean")


@pytest.mark.parametrize("how", ["resume", "append"])
def test_other_tokens_are_not_mixed_in(tmp_path, src, out, tokenized, how):
    if how == "resume":
        stopped(tokenized, 5, shard_records=5)
    else:
        tokenized(shard_records=5)
    (other := tmp_path / "other").mkdir()
    changes = {"tokenizer": byte_tokenizer(other, end="</s>"), "end_token": END, "pack": 8}
    for name, value in changes.items():
        with raises(rs.ExistsError, name):
            tokenized(if_exists=how, shard_records=5, **{name: value})


def test_another_source_is_not_resumed(src, tokenized):
    stopped(tokenized, 5, shard_records=5)
    spread(src, ["T" + TEXTS[0][1:], *TEXTS[1:]])
    with raises(rs.ExistsError, "the source's files"):
        tokenized(if_exists="resume", shard_records=5)


def test_a_seed_shuffles_and_allows_even_shards(out, tokenized):
    report = tokenized(seed=3, shards=4)
    assert texts_in(out) != TEXTS and sorted(texts_in(out)) == sorted(TEXTS)
    assert [len(rs.open(file)) for file in report.files] == [30] * 4


@pytest.mark.parametrize("sizes", [[40, 40, 40], [1, 118, 1], [118, 1, 1]])
def test_parts_take_whole_files(src, out, tokenized, sizes):
    left = iter(TEXTS)
    files(
        src,
        {f"{n}.jsonl": json_lines(next(left) for _ in range(size)) for n, size in enumerate(sizes)},
    )
    for index in (2, 0, 1):
        tokenized(part=(index, 3))
    rs.merge(out)
    assert texts_in(out) == TEXTS
    files(src, {"3.jsonl": json_lines(["new"])})
    for index in range(3):
        tokenized(part=(index, 3), if_exists="append")
    rs.merge(out)
    assert texts_in(out) == [*TEXTS, "new"]
    assert tokenized(if_exists="append").stats.records == 0


@pytest.mark.parametrize("name", ["train", "train.h5"])
def test_an_addition_takes_the_new_files(src, out, tokenized, name):
    options = {"out": out.with_name(name), "pack": 4, "end_token": END, "if_exists": "append"}
    tokenized(**options)
    files(src, {"sub/0.jsonl": json_lines(["a new text"])})
    assert tokenized(**options).notes[0] == "1 document, 11 tokens as uint16"
    files(src, {"empty.jsonl": ""})
    for _ in range(2):
        assert tokenized(**options).stats.records == 0
    assert tokens(options["out"]) == packed(TEXTS, 4) + packed(["a new text"], 4)
    with rs.RecordWriter(options["out"], if_exists="append") as writer:
        writer.write({"tokens": [1]})
    with raises(rs.ExistsError, "1 record whose inputs"):
        tokenized(**options)


def test_an_addition_resumes(tmp_path, src, out, tokenized):
    options = {"pack": 8, "shard_records": 5, "if_exists": "append"}
    tokenized(src=src / "1.jsonl", **options)
    shutil.copytree(out.parent, tmp_path / "clean")
    stopped(tokenized, 9, **options)
    assert tokenized(**options).stats.resumed
    tokenized(out=tmp_path / "clean/train", **options)
    assert contents(out.parent) == contents(tmp_path / "clean")


def test_splits_deal_rows_as_a_table_does(tmp_path, src, tokenized):
    convert.table(src / "*", tmp_path / "rows/{split}", splits=SPLITS, shuffle=False)
    options = {"out": tmp_path / "ids/{split}", "splits": SPLITS, "if_exists": "append"}
    tokenized(src=src / "0.jsonl", **options)
    tokenized(**options)
    tokenized(out=tmp_path / "packs/{split}", splits=SPLITS, pack=9, end_token=END)
    for split in SPLITS:
        wanted = [row["text"] for row in plain(tmp_path / "rows" / split)]
        assert texts_in(tmp_path / "ids" / split) == wanted
        assert tokens(tmp_path / "packs" / split) == packed(wanted, 9)


def test_a_split_may_be_of_whole_files_and_may_be_empty(tmp_path, src, tokenized):
    options = {"out": tmp_path / "{split}", "splits": SPLITS, "if_exists": "overwrite"}
    tokenized(**options)
    with pytest.warns(RuntimeWarning, match="has no records"):
        reports = tokenized(group_pattern="jsonl", **options)
    assert sorted(each.stats.records for each in reports.values()) == [0, len(TEXTS)]
    with raises(rs.SourceError, "every file needs a group"):
        tokenized(group_pattern="[01]", **options)
    spread(src, [])
    with raises(rs.SourceError, "no records"):
        tokenized(**options)


def test_a_dry_run_has_the_real_figures(out, tokenized):
    dry = tokenized(dry_run=True, seed=0)
    assert not out.parent.exists()
    real = tokenized(seed=0)
    assert (dry.notes, dry.stats.bytes_written) == (real.notes, real.stats.bytes_written)
    assert dry.scratch_size == real.stats.bytes_written


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ({"shards": 2}, ("shard_size", "seed")),
        ({"shards": 2, "seed": 0, "part": (0, 2)}, "shard_size"),
        ({"part": (0, 4)}, "part"),
        ({"splits": SPLITS, "stratify": True}, "group_pattern"),
        ({"splits": SPLITS, "group_by": "url"}, "group_pattern"),
        ({"pack": 0}, "pack"),
        ({"metadata": {"text": 1}}, "metadata"),
    ],
    ids=json.dumps,
)
def test_what_is_refused_at_the_start(out, tokenized, options, cure):
    with raises(rs.UsageError, cure=cure):
        tokenized(out=out.with_name("{split}" if "splits" in options else "a"), **options)
    assert not out.parent.exists()


PEAK = """
import re
from recstream import convert
for name in ("small", "large"):
    convert.text(f"{sys.argv[1]}/{name}.jsonl", f"{sys.argv[1]}/{name}", tokenizer=sys.argv[2],
                 pack=512, memory="16MB", workers=2)
    print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@LINUX_ONLY
@pytest.mark.slow
def test_memory_does_not_grow_with_the_corpus(tmp_path, src):
    text = json_lines(TEXTS)
    files(src, {"small.jsonl": text * 1000, "large.jsonl": text * 6000})
    small, large = map(int, run(PEAK, src, byte_tokenizer(tmp_path)).stdout.split())
    assert large - small < 16_000
