"""Megatron-Core reads our files, we read its builder's files, and both write the same bytes."""

import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from megatron.core.datasets.blended_megatron_dataset_builder import BlendedMegatronDatasetBuilder
from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig
from megatron.core.datasets.indexed_dataset import DType, IndexedDataset, IndexedDatasetBuilder
from megatron.core.datasets.utils import get_blend_from_list

import recstream as rs
from manual.reader import recstream
from recstream import convert
from support.megatron import pair_at
from support.running import write

SENTENCES = [[[1], [2, 3]], [], [[], [4], [5, 6]], [[7]]]


def ours(prefix, values, field, **options):
    records = [{"tokens": value} for value in values]
    return write(prefix, records, {"tokens": field}, format="megatron", **options)


def theirs(prefix, documents, dtype=np.uint16, multimodal=False):
    builder = IndexedDatasetBuilder(f"{prefix}.bin", dtype, multimodal)
    for document in documents:
        for sequence in document:
            builder.add_item(torch.tensor(sequence), mode=1)
        builder.end_document()
    builder.finalize(f"{prefix}.idx")
    return prefix


def lists(prefix):
    return [[np.asarray(x).tolist() for x in record["tokens"]] for record in rs.open(prefix)]


@pytest.mark.parametrize("dtype", [each.name for each in DType])
def test_each_type_has_the_builders_bytes(tmp_path, dtype):
    rng = np.random.default_rng(0)
    values = [rng.integers(0, 128, length).tolist() for length in (5, 0, 300_000, 1)]
    ours(tmp_path / "ours", values, rs.Array(dtype, (None,)))
    built = theirs(tmp_path / "theirs", [[value] for value in values], getattr(np, dtype))
    assert pair_at(tmp_path / "ours") == pair_at(built)
    assert lists(built) == values and rs.open(built)[0]["tokens"].dtype == dtype
    for mmap in (True, False):
        dataset = IndexedDataset(str(tmp_path / "ours"), mmap=mmap)
        assert [dataset[n].tolist() for n in range(len(dataset))] == values


def test_sentences_have_the_builders_bytes(tmp_path):
    ours(tmp_path / "ours", SENTENCES, rs.Sequence(rs.Array("uint16", (None,))))
    assert pair_at(tmp_path / "ours") == pair_at(theirs(tmp_path / "theirs", SENTENCES))
    assert IndexedDataset(str(tmp_path / "ours")).document_indices.tolist() == [0, 2, 2, 5, 6]
    assert lists(tmp_path / "theirs") == SENTENCES
    assert lists(theirs(tmp_path / "modes", SENTENCES, multimodal=True)) == SENTENCES


def test_the_builder_merges_shards_as_we_do(tmp_path):
    values = [[n % 999] * (n % 5) for n in range(150_000)]
    field = rs.Array("uint16", (None,))
    files = ours(tmp_path / "shards/t", values, field, shard_records=70_000).files
    builder = IndexedDatasetBuilder(str(tmp_path / "theirs.bin"), np.uint16)
    for file in files[::2]:
        builder.add_index(file.removesuffix(".bin"))
    builder.finalize(str(tmp_path / "theirs.idx"))
    convert.dataset(tmp_path / "shards/t", tmp_path / "ours", format="megatron")
    assert pair_at(tmp_path / "ours") == pair_at(tmp_path / "theirs")


def test_verify_catches_an_index_that_megatron_takes(tmp_path):
    theirs(tmp_path / "t", [[[1, 2, 3]], [[4, 5]]])
    theirs(tmp_path / "other", [[[6]], [[7, 8]]])
    (tmp_path / "other.idx").replace(tmp_path / "t.idx")
    dataset = IndexedDataset(str(tmp_path / "t"))
    assert [dataset[n].tolist() for n in (0, 1)] == [[1], [2, 3]]
    (problem,) = rs.verify(tmp_path / "t").problems
    assert "10 bytes, and its index says 6" in problem.reason


def test_gpt_samples_come_from_the_summarys_line(tmp_path):
    ids = np.arange(1, 4001, dtype=np.uint16).reshape(200, 20)
    np.save(tmp_path / "ids.npy", ids)
    options = "--format", "megatron", "--shard-records", "50"
    _, summary = recstream("convert", "arrays", f"{tmp_path}/ids.npy", f"{tmp_path}/t", *options)
    line = summary.splitlines()[-1]
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\n' {line}"], text=True)
    option, *prefixes = words.splitlines()
    config = GPTDatasetConfig(
        random_seed=0,
        sequence_length=16,
        blend=get_blend_from_list(prefixes),
        split="1,0,0",
        tokenizer=SimpleNamespace(vocab_size=4001, eod=0, unique_identifiers={}),
        reset_position_ids=False,
        reset_attention_mask=False,
        eod_mask_loss=False,
    )
    train = BlendedMegatronDatasetBuilder(GPTDataset, [None] * 3, lambda: True, config).build()[0]
    seen = torch.cat([train[n]["tokens"] for n in range(len(train))]).tolist()
    # Each shard's 1,000 tokens make 62 whole samples.
    assert option == "--data-path" and len(seen) == len(set(seen)) == 4 * 62 * 16
    assert set(seen) < set(ids.flat)
