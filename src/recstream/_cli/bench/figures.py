"""Formats numbers for the benchmark reports."""


def megabytes(rate: float) -> str:
    return figure(rate / 1e6)


def figure(value: float) -> str:
    """Formats at most three significant digits, since runs are not more repeatable than that."""
    return f"{float(f'{value:.3g}'):,.{0 if value >= 10 else 1}f}"
