"""Reads the words for each synset, from lines like `n02119022<tab>red fox, Vulpes vulpes`."""

from __future__ import annotations

import re

from recstream._wording import counted
from recstream.convert._classes.ids import DROPPED, Classes
from recstream.convert._classes.names import clean
from recstream.convert._files.explorer import Document
from recstream.convert._files.text import lines
from recstream.convert._report import some
from recstream.errors import SourceError

# If a line has a tab, its class name may contain spaces. `lines` turns CSV commas into tabs.
_AFTER_CELL, _AFTER_WORD = re.compile(r"[\t;]"), re.compile(r"\s*[\s,;:|]")


def read_words(path: Document, classes: Classes) -> dict[int, str]:
    """Returns the words for each class id. Lines for other synsets are skipped."""
    words: dict[int, tuple[str, int]] = {}
    for number, line in lines(path):
        first_cell, *rest = (_AFTER_CELL if "\t" in line else _AFTER_WORD).split(line, maxsplit=1)
        synset = _unquoted(first_cell.strip())
        if (id_ := classes.find(synset)) in (None, DROPPED) or classes.edit(synset) != synset:
            continue
        assert id_ is not None
        place = f"{path}, line {number}"
        text = clean("".join(rest))
        if "\t" in text and path.suffix.lower() != ".csv":
            raise SourceError(f"{place}: expected a synset and its words, but found more columns")
        text = _unquoted(text.replace("\t", ", "))
        if not text:
            raise SourceError(f"{place}: expected words after {synset!r}")
        earlier, first = words.setdefault(id_, (text, number))
        if earlier != text:
            raise SourceError(f"{place}: {synset!r} has other words on line {first}")
    known = classes.edit.rename.values()  # a renamed class uses its new name as its words
    if missing := [n for n, id_ in classes.ids.items() if id_ not in words and n not in known]:
        raise SourceError(
            f"{path} has no line for {counted(len(missing), 'class')}: {some(missing)}. "
            "A line is a synset, a tab or a space, and its words"
        )
    return {id_: text for id_, (text, _) in words.items()}


def _unquoted(cell: str) -> str:
    """Removes the quotes that spreadsheets put around a cell with a comma, even in a TSV file."""
    quoted = len(cell) > 1 and cell[0] == cell[-1] == '"'
    return cell[1:-1].replace('""', '"') if quoted else cell
