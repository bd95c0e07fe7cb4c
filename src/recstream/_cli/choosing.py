"""The options that select which fields or group of a dataset to read."""

from typing import Annotated, TypedDict

from recstream._cli.options import option
from recstream._formats.choice import names_in
from recstream._formats.resolving import titles

Fields = Annotated[
    list[str] | None,
    option(
        "NAME,NAME", "Read only these fields and the keys nested below them. Default: all fields."
    ),
]
Group = Annotated[
    str | None,
    option(
        "NAME", f"Read only this group of a file ({titles(lambda format: format.has_groups)} only)."
    ),
]


class Choice(TypedDict):
    """The `fields` and `group` arguments of `rs.open`."""

    fields: list[str] | None
    group: str | None


def choice_of(fields: list[str] | None, group: str | None) -> Choice:
    """Parses the options. Repeating `--fields` is the same as joining its values with commas."""
    return Choice(fields=names_in(",".join(fields)) if fields else None, group=group)
