"""Decimal marks, for a table of one file."""

import re

from recstream.convert._table.cells import MAYBE_THOUSANDS

_MAYBE_THOUSANDS = re.compile(MAYBE_THOUSANDS)


class Marks:
    """The decimal marks that a column has shown, each with the line and text of its first."""

    def __init__(self) -> None:
        self.sure: dict[str, tuple[int, str]] = {}
        self.doubtful: dict[str, tuple[int, str]] = {}  # they could separate thousands

    def see(self, text: str, line: int) -> None:
        mark = "." if "." in text else "," if "," in text else ""
        if mark and mark not in self.sure:
            seen = self.doubtful if _MAYBE_THOUSANDS.fullmatch(text) else self.sure
            seen.setdefault(mark, (line, text))


def check_marks(table, columns) -> list[str]:
    """Raises unless `number` reads all these columns rightly. Returns notes."""
    with_commas = [name for name, marks in columns.items() if "," in marks.sure]
    has_points = any("." in marks.sure for marks in columns.values())
    usual = {
        ",": with_commas and not has_points,
        ".": not with_commas and (has_points or not table.suggests_commas),
    }
    for name, marks in columns.items():
        seen = marks.doubtful | marks.sure
        if len(seen) > 1:
            (first, one), (line, other) = sorted(seen.values())
            raise table.error(
                line,
                f"column {name!r} has {other!r}, and {one!r} on {table.place(first)}; use one "
                "decimal mark throughout, and no thousands separator",
            )
        for mark, (line, text) in seen.items():
            if mark not in marks.sure and not usual[mark]:
                whole, fraction = text.split(mark)
                raise table.error(
                    line,
                    f"{text!r} in column {name!r} could be a whole number or a fraction; write "
                    f"{whole}{fraction} or {whole}{mark}{fraction}0",
                )
    if not with_commas:
        return []
    return [f"read commas as decimal marks, as in {columns[with_commas[0]].sure[','][1]!r}"]
