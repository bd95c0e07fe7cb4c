"""Any sequence of items, to a dataset."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from recstream._io import access
from recstream._message import spelled
from recstream._wording import preview
from recstream.convert._custom.items import GROUP, Items
from recstream.convert._custom.source import Custom
from recstream.convert._engine import Request, run
from recstream.convert._files.paths import PathLike
from recstream.convert._report import Reports
from recstream.errors import UsageError

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from recstream.convert._keywords import WithClasses

Item = TypeVar("Item")


def custom(
    items: Iterable[Item],
    load: Callable[[Item], Any],
    schema: Mapping[str, Any] | None,
    out: PathLike,
    *,
    name: Callable[[Item], object] | None = None,
    label: Callable[[Item], object] | None = None,
    group: Callable[[Item], object] | None = None,
    **options: Unpack[WithClasses],
) -> Reports:
    """Writes `load(item)` for each of `items` as the dataset `out`, as the other converters do.

    `items` are light things, such as paths or row numbers. `load` runs in the writer's threads,
    and returns a record of `schema`, or None to leave the item out. It may call `finding`. If it
    raises, the item is a bad input. A few items are loaded twice, to estimate the output's size.

    `name` gives an item's name, by which reports, resumes, splits and additions know it. Text,
    paths and integers are their own. `label` gives its class, for `stratify`. Items with the same
    `group` go to the same split.

    The boxes of an `rs.Boxes` are repaired or dropped, each as a finding, and `label_map.pbtxt`
    is written. The report counts the classes of the schema's first `rs.Label` or `rs.Boxes`.

    `options` are those that converters share, but for those of images, which `rs.Image` has; see
    `help(recstream.convert)`.
    """
    for what, function in {"load": load, "name": name, "label": label, "group": group}.items():
        if not callable(function) and (function is not None or what == "load"):
            raise UsageError(f"{what} must be a function of an item, not {preview(function)}")
    if options.get("group_by") or (group and options.get("group_pattern")):
        raise UsageError(spelled("say which items belong together with {group} alone"))
    if options.get("stratify") and label is None:
        raise UsageError(spelled("{stratify} needs each item's class; give a function as {label}"))
    given = {**options, "group_by": GROUP} if group and options.get("splits") else options
    # The caller's own code may open URLs too, and must not be given the output's options.
    callers, ours = access.current(), access.Access.of(options.get("storage_options"))
    with ours.in_force():
        request = Request.parse("custom", out, given, takes_images=False, has_classes=True)
    listed = Items(items, name, label, group and callers.bound(group))
    with ours.in_force():
        return run(Custom(listed, callers.bound(load), schema, request), request)
