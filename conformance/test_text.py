"""`convert text` with the real GPT-2 tokenizer, which `make conformance` has put in the cache."""

import gzip
import json
import os
from pydoc_data.topics import topics

import pytest
import tokenizers
from huggingface_hub import constants, try_to_load_from_cache
from megatron.core.datasets.indexed_dataset import IndexedDataset

from recstream import convert
from support.texts import tokens

NAME, END = "openai-community/gpt2", 50256
KNOWN = {"Hello world": [15496, 995], "Hello, world!<|endoftext|>": [15496, 11, 995, 0, END]}
TEXTS = [*KNOWN, *topics.values(), " naïve café\r\n\t東京 🙂  ", "\0"]


@pytest.fixture(autouse=True)
def from_the_cache(monkeypatch):
    if not try_to_load_from_cache(NAME, "tokenizer.json"):
        stop = pytest.fail if os.environ.get("RECSTREAM_REQUIRE_GPT2") else pytest.skip
        stop(f"{NAME} is not in the cache; `make conformance` downloads it")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


@pytest.fixture
def wanted():
    tokenizer = tokenizers.Tokenizer.from_pretrained(NAME)
    tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    return [[*tokenizer.encode(text).ids, END] for text in TEXTS]


def converted(folder, **options):
    lines = "".join(json.dumps({"text": text}) + "\n" for text in TEXTS)
    (src := folder / "a.jsonl.gz").write_bytes(gzip.compress(lines.encode()))
    convert.text(src, folder / "train", tokenizer=NAME, end_token="<|endoftext|>", **options)
    return folder / "train"


def test_packed_ids_are_the_tokenizers(tmp_path, wanted):
    assert [ids[:-1] for ids in wanted[: len(KNOWN)]] == list(KNOWN.values())
    joined = [id_ for ids in wanted for id_ in ids]
    packs = [joined[at : at + 1024] for at in range(0, len(joined), 1024)]
    assert tokens(converted(tmp_path, pack=1024, memory="8MB")) == packs


def test_megatron_reads_each_documents_ids(tmp_path, wanted):
    dataset = IndexedDataset(str(converted(tmp_path, format="megatron")))
    assert [dataset[n].tolist() for n in range(len(dataset))] == wanted
    assert dataset[0].dtype == "uint16"
