"""A tokenizer whose ids are the bytes of UTF-8, so that tests know them without the library."""

import json

import recstream as rs

END = 256


def spec(end="<end>", **changes):
    """Returns the content of tokenizer.json, which spells each byte as a visible character."""
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in visible]
    vocab = {chr(byte): byte for byte in visible}
    vocab |= {chr(256 + number): byte for number, byte in enumerate(others)}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {
        "version": "1.0",
        "added_tokens": [{"id": END, "content": end, "special": True, **flags}],
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True},
        "model": {"type": "BPE", "vocab": vocab, "merges": []},
        **dict.fromkeys(["truncation", "padding", "normalizer", "post_processor", "decoder"]),
        **changes,
    }


def byte_tokenizer(folder, **changes):
    (path := folder / "tokenizer.json").write_text(json.dumps(spec(**changes)))
    return path


def json_lines(texts, field="text"):
    return "".join(json.dumps({field: text}) + "\n" for text in texts)


def tokens(path):
    return [record["tokens"].tolist() for record in rs.open(path)]


def texts_in(path):
    return [bytes(ids).decode() for ids in tokens(path)]


def packed(texts, length):
    """The records of those documents, with `END` after each that has any text."""
    ids = [id_ for text in texts if text for id_ in (*text.encode(), END)]
    return [ids[start : start + length] for start in range(0, len(ids), length)]
