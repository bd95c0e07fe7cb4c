"""Generates code that flattens nested records, so the rest of a snippet can use stored keys."""

from __future__ import annotations

from recstream._formats.snippet import Subject, block, list_of, literal, program

_FLATTEN = '''\
def flatten(record, prefix=""):
    """Joins the keys of nested dicts, and makes a list of each key of a sequence's steps."""
    flat = {}
    for name, value in record.items():
        if prefix + name in STEPS:
            steps = [flatten(step, f"{prefix}{name}/") for step in value]
            flat |= {key: [step[key] for step in steps] for key in STEPS[prefix + name]}
        else:
            is_dict = isinstance(value, dict)
            flat |= flatten(value, f"{prefix}{name}/") if is_dict else {prefix + name: value}
    return flat'''


def flattening(subject: Subject) -> tuple[str, str]:
    """Returns the definitions, and the extra argument for `rs.open`. Both are "" if flat."""
    if not any(column.place for column in subject.columns):
        return "", ""
    steps: dict[str, list[str]] = {}
    for column in subject.columns:
        if column.place and column.place.steps:
            name = "/".join(column.place.groups[: column.place.steps])
            steps.setdefault(name, []).append(column.key)
    entries = [f"{literal(name)}: {list_of(keys)}," for name, keys in steps.items()]
    table = block("STEPS = {", entries, "}") if steps else "STEPS = {}"
    return program(table, _FLATTEN).rstrip() + "\n", ", transform=flatten"
