"""`recstream convert text`."""

import pytest

from support.texts import byte_tokenizer, json_lines, packed, tokens

TEXTS = ["One.", "Two words."]
COMMAND = ["convert", "text", "a.jsonl", "out/train", "--tokenizer", "tokenizer.json"]


@pytest.fixture(autouse=True)
def corpus(tmp_path):
    byte_tokenizer(tmp_path)
    (tmp_path / "a.jsonl").write_text(json_lines(TEXTS, "body"))


def test_the_summary_counts_documents_and_tokens(cli):
    done = cli(*COMMAND, "--field", "body", "--end-token", "<end>", "--pack", 5)
    assert "4 records" in done.out and "2 documents, 16 tokens as uint16" in done.out
    assert tokens("out/train") == packed(TEXTS, 5)


def test_cures_are_flags(cli):
    assert "a.jsonl: line 1: it has no field 'text'" in (err := cli(*COMMAND, status=1).err)
    assert "--field" in err and "--on-error skip" in err
    assert "--end-token is '</s>'" in cli(*COMMAND, "--end-token", "</s>", status=2).err
    assert "--seed N" in cli(*COMMAND, "--shards", 2, status=2).err
    assert "--tokenizer" in cli(*COMMAND[:-2], status=2).err


def test_the_summary_says_what_a_document_was(cli, tmp_path):
    (tmp_path / "a.txt").write_text("a\nb\n")
    notes = cli("convert", "text", "a.txt", *COMMAND[3:], "--json").json["notes"]
    assert notes[1].startswith("each line of plain text") and "--document" in notes[1]
