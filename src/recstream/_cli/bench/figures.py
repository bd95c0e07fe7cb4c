"""Numbers as the reports show them."""


def megabytes(rate: float) -> str:
    return figure(rate / 1e6)


def figure(value: float) -> str:
    """Three digits at most, which is more than a run repeats."""
    return f"{float(f'{value:.3g}'):,.{0 if value >= 10 else 1}f}"
