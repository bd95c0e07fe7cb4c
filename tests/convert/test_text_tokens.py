"""`convert text`: the tokenizer, the end token, packing, and the formats."""

import json
import os
import random
import sys
import threading

import pytest
import tokenizers

import recstream as rs
from recstream._formats import FORMATS
from recstream.convert._text import encoding
from recstream.convert._text.tokenizer import Tokenizer
from support.errors import raises
from support.running import contents, manifest, rejects
from support.texts import END, byte_tokenizer, json_lines, packed, spec, texts_in, tokens
from support.voc import files

TEXTS = ["abc", "", "défg hij", "k"]


@pytest.fixture(autouse=True)
def corpus(src):
    files(src, {"a.jsonl": json_lines(TEXTS)})


def words(folder, count, **model):
    """Saves a tokenizer with `count` words, of which "abc" is the last."""
    vocab = {f"w{n}": n for n in range(count - 1)} | {"abc": count - 1}
    model = {"type": "WordLevel", "vocab": vocab, "unk_token": "w0", **model}
    return byte_tokenizer(
        folder, model=model, added_tokens=[], pre_tokenizer={"type": "Whitespace"}
    )


@pytest.mark.parametrize("pack", [None, 4])
@pytest.mark.parametrize("format", FORMATS)
def test_every_format_holds_the_tokens_or_is_refused(out, tokenized, format, pack):
    if not FORMATS[format].holds("uint16", (None,)):
        with raises(rs.UsageError, "one shape", cure='format="tfrecord"'):
            tokenized(format=format, pack=pack)
        return
    tokenized(format=format, pack=pack, end_token="<end>")
    each = [[*text.encode(), END] for text in TEXTS if text]
    assert tokens(out) == (packed(TEXTS, pack) if pack else each)
    assert rs.open(out)[0]["tokens"].dtype == "uint16" and rs.verify(out, deep=True).ok


def test_a_name_that_suggests_bare_tokens_needs_a_format(out, tokenized):
    with raises(rs.UsageError, "as TFRecord.*the prefix, train,", cure='format="megatron"'):
        tokenized(out=out.with_name("train.bin"))
    assert tokenized(out=out.with_name("train.bin"), format="tfrecord").stats.records == 3


@pytest.mark.parametrize("seed", range(6))
def test_the_bytes_do_not_depend_on_chunks_or_workers(tmp_path, src, tokenized, monkeypatch, seed):
    rng = random.Random(seed)
    texts = [rng.choice([None, "", "é" * rng.randrange(40), "x" * 7]) for _ in range(200)]
    files(src, {"a.jsonl": json_lines(texts[:70]), "b.jsonl": json_lines(texts[70:])})
    options = {"pack": [None, 1, 8, 8, 100, 10_000][seed], "end_token": END, "on_error": "skip"}
    tokenized(out=tmp_path / "one/train", workers=1, **options)
    monkeypatch.setattr(encoding, "_LARGEST", rng.choice([1, 150]))
    report = tokenized(out=tmp_path / "many/train", workers=3, memory="8MB", **options)
    assert contents(tmp_path / "one") == contents(tmp_path / "many")
    assert report.stats.rejected == texts.count(None)
    if options["pack"]:
        assert tokens(tmp_path / "many/train") == packed(texts, options["pack"])


@pytest.mark.parametrize("given", ["<end>", END, str(END)])
def test_an_end_token_is_its_text_or_its_id(out, tokenized, given):
    tokenized(end_token=given)
    assert tokens(out)[0] == [*b"abc", END]
    assert manifest(out)["metadata"]["text"]["end_token"] == END


@pytest.mark.parametrize("given", ["</s>", "", "\udc80", END + 1, -1, True, 1.0])
def test_an_end_token_that_the_tokenizer_lacks(tokenized, given):
    with raises(rs.UsageError, "such as '<end>', or an id under 257", cure="end_token"):
        tokenized(end_token=given)


def test_a_tokenizer_never_cuts_pads_or_rolls_dice(tmp_path, src, out, tokenized):
    model = spec()["model"]
    changes = {
        "truncation": {
            "direction": "Right",
            "max_length": 2,
            "strategy": "LongestFirst",
            "stride": 0,
        },
        "padding": {"strategy": {"Fixed": 500}, "direction": "Right", "pad_to_multiple_of": None}
        | {"pad_id": 0, "pad_type_id": 0, "pad_token": "!"},
        "model": model | {"vocab": model["vocab"] | {"ab": 256}, "merges": ["a b"], "dropout": 0.5},
        "added_tokens": [],
    }
    files(src, {"a.jsonl": json_lines(["ab" * 99])})
    tokenized(tokenizer=byte_tokenizer(tmp_path, **changes))
    assert tokens(out) == [[256] * 99]


def test_its_own_special_tokens_are_added(tmp_path, src, out, tokenized):
    start = {"SpecialToken": {"id": "<end>", "type_id": 0}}
    one, two = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    template = {"type": "TemplateProcessing", "single": [start, one], "pair": [one, two]}
    template["special_tokens"] = {"<end>": {"id": "<end>", "ids": [END], "tokens": ["<end>"]}}
    files(src, {"a.jsonl": json_lines(["a<end>b", None])})
    tokenized(tokenizer=byte_tokenizer(tmp_path, post_processor=template), on_error="skip", pack=9)
    assert tokens(out) == [[END, 97, END, 98]]


@pytest.mark.parametrize(("size", "dtype"), [(65_499, "uint16"), (65_500, "int32")])
def test_the_type_is_megatrons(tmp_path, out, tokenized, size, dtype):
    tokenized(tokenizer=words(tmp_path, size))
    first = rs.open(out)[0]["tokens"]
    assert (first.dtype, first.tolist()) == (dtype, [size - 1])


def test_a_document_that_the_tokenizer_refuses_is_a_bad_one(src, out, tokenized, monkeypatch):
    def picky(self, texts, end, encode=Tokenizer.encode):
        if "k" in texts:
            raise ValueError("no such token")
        return encode(self, texts, end)

    monkeypatch.setattr(Tokenizer, "encode", picky)
    tokenized(on_error="skip")
    assert texts_in(out) == ["abc", "défg hij"]
    assert rejects(out)[0]["reason"].startswith("document 4: the tokenizer refuses it (no such")


@pytest.mark.timeout(20)
def test_every_worker_tokenizes(src, tokenized, monkeypatch):
    def together(self, texts, end, encode=Tokenizer.encode):
        barrier.wait(10)
        return encode(self, texts, end)

    def settings():
        return os.environ.get("TOKENIZERS_PARALLELISM"), getattr(
            tokenizers, "get_max_threads", int
        )()

    barrier, before = threading.Barrier(4), settings()
    files(src, {"a.jsonl": json_lines(["x" * 100] * 8)})
    monkeypatch.setattr(encoding, "_LARGEST", 100)
    monkeypatch.setattr(Tokenizer, "encode", together)
    assert tokenized(workers=4).stats.records == 8
    assert settings() == before


def test_a_folder_a_name_and_another_spelling_are_one_tokenizer(tmp_path, monkeypatch):
    path = byte_tokenizer(tmp_path)
    (other := tmp_path / "saved").write_text("\ufeff" + json.dumps(spec(), indent=2), "utf-8")
    asked = []
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *what: asked.append(what) or path)
    assert len({Tokenizer(each).digest for each in (path, tmp_path, other, "some/name")}) == 1
    assert asked == [("some/name", "tokenizer.json")]


def test_a_tokenizer_that_cannot_be_had(tmp_path, tokenized, monkeypatch):
    def absent(*what):
        raise RuntimeError("404 Client Error.\n\nmore")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", absent)
    with raises(rs.UsageError, r"that name \(404 Client Error\); check", cure="tokenizer"):
        tokenized(tokenizer="no/such")
    with raises(FileNotFoundError, "no such tokenizer"):
        tokenized(tokenizer="mistyped.json")
    for data in (b"\n\x0e\xff", b"[]", b'{"hello": 0}', b'{"model": {"type": "BPE"}}'):
        (tmp_path / "other").write_bytes(data)
        with raises(rs.UsageError, "is not a usable tokenizer", cure="tokenizer"):
            tokenized(tokenizer=tmp_path / "other")
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with raises(rs.UsageError, r"recstream\[text\]"):
        tokenized()
