"""The options that choose what is read of a dataset."""

from typing import Annotated, TypedDict

from recstream._cli.options import option
from recstream._formats.choice import names_in
from recstream._formats.resolving import titles

Fields = Annotated[
    list[str] | None, option("NAME,NAME", "Read only these fields, and the keys below them.")
]
Group = Annotated[
    str | None,
    option("NAME", f"In {titles(lambda format: format.has_groups)}, the group to read."),
]


class Choice(TypedDict):
    """As `rs.open` takes them."""

    fields: list[str] | None
    group: str | None


def choice_of(fields: list[str] | None, group: str | None) -> Choice:
    """A flag that is repeated means the same as its values with commas between them."""
    return Choice(fields=names_in(",".join(fields)) if fields else None, group=group)
