"""Pieces of Python source."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

_LONGEST_INLINE = 70


def literal(text: str | bytes) -> str:
    """Evaluates to `text`, and holds nothing that a terminal would act on."""
    code = repr(text)
    quotes_inside = '"' in code or "\\'" in code
    return code if quotes_inside else code.replace("'", '"')


def list_of(texts: Sequence[str | bytes]) -> str:
    items = list(map(literal, texts))
    inline = ", ".join(items)
    if len(inline) <= _LONGEST_INLINE or len(items) == 1:
        return f"[{inline}]"
    return block("[", [f"{item}," for item in items], "]")


def block(first: str, body: Iterable[str], *last: str) -> str:
    """`body`, indented under `first`. Its entries may have several lines."""
    lines = [f"    {line}" if line else "" for entry in body for line in entry.split("\n")]
    return "\n".join([first, *lines, *last])


def program(*parts: str) -> str:
    """Joins the parts that are not empty, with two blank lines around a definition."""
    text, after_definition = "", False
    for part in filter(None, parts):
        is_definition = part.startswith(("def ", "class "))
        gap = "\n\n" if is_definition or after_definition else "\n"
        text += (gap if text else "") + part + "\n"
        after_definition = is_definition
    return text
