"""Text and numbers as the reports show them."""

import textwrap

_TEXT_WIDTH = 80 - 11  # beside a section's heading


def wrapped(text: str, bullet: str = "") -> list[str]:
    indent = " " * len(bullet)
    return textwrap.wrap(text, _TEXT_WIDTH, initial_indent=bullet, subsequent_indent=indent)


def megabytes(rate: float) -> str:
    return figure(rate / 1e6)


def figure(value: float) -> str:
    """Three digits at most, which is more than a run repeats."""
    return f"{float(f'{value:.3g}'):,.{0 if value >= 10 else 1}f}"
