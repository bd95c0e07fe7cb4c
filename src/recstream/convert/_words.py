"""The file that gives each synset in words, as in `n02119022<tab>red fox, Vulpes vulpes`."""

from __future__ import annotations

import re
from pathlib import Path

from recstream.convert._classes import Classes
from recstream.convert._errors import SourceError, counted, some
from recstream.convert._text import lines

_SEPARATOR = re.compile(r"\s*[\s,;:|]\s*")


def read_words(path: Path, classes: Classes) -> dict[int, str]:
    """The words for each class, by its id. Lines of other synsets are passed over."""
    words: dict[int, tuple[str, int]] = {}
    for number, line in lines(path):
        cells = line.split("\t") if "\t" in line else _SEPARATOR.split(line, maxsplit=1)
        synset, *rest = (_unquoted(cell.strip()) for cell in cells)
        if (id_ := classes.find(synset)) is None:
            continue
        place, text = f"{path}, line {number}", ", ".join(filter(None, rest))
        if not text:
            raise SourceError(f"{place}: expected words after {synset!r}")
        earlier, first = words.setdefault(id_, (text, number))
        if earlier != text:
            raise SourceError(f"{place}: {synset!r} has other words on line {first}")
    if missing := [name for name, id_ in classes.ids.items() if id_ not in words]:
        raise SourceError(
            f"{path} has no line for {counted(len(missing), 'class')}: {some(missing)}. "
            "A line is a synset, a tab or a space, and its words"
        )
    return {id_: text for id_, (text, _) in words.items()}


def _unquoted(cell: str) -> str:
    """Spreadsheets quote a cell that has a comma, even between tabs."""
    quoted = len(cell) > 1 and cell[0] == cell[-1] == '"'
    return cell[1:-1].replace('""', '"') if quoted else cell
