"""Converts any sequence of items to a dataset."""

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
    """Converts a source of your own: writes `load(item)` for each item.

    You get the same shuffle, dry run, resume, parts, splits, appends and report as with the other
    converters. The boxes of an `rs.Boxes` field are repaired or dropped, with a finding for each,
    and `label_map.pbtxt` is written beside the data. The report counts the classes of the schema's
    first `rs.Label` or `rs.Boxes` field.

        def load(path):
            return {"image": path, "label": path.parent.name}

        schema = {"image": rs.Image(), "label": rs.Label(["cat", "dog"])}
        convert.custom(sorted(Path("photos").glob("*/*.jpg")), load, schema, "data/train")

    Args:
        items: Lightweight objects such as paths, ids or row numbers, in the same order in every
            run. An iterator is first read into a list. Every item is accessed once before the
            run, so pass `range(len(dataset))` for a dataset that loads data when it is indexed.
        load: A function that returns an item's record, or None to leave the item out. It runs in
            the writer's worker threads and may call `finding`. If it raises an exception, the item
            counts as a bad input. A few items are loaded more than once, to estimate the output's
            size.
        schema: The schema of the records, as for `RecordWriter`. If it is None, the schema is
            inferred from the first record.
        out: The path of the new dataset, as for `RecordWriter`.
        name: A function that returns an item's name: a string, a path or an integer. The name
            identifies the item in reports, resumes, splits and appends. By default, each item is
            its own name, and must have one of those types.
        label: A function that returns an item's class, as a name or an id. It is required for
            `stratify=True`. The default is None.
        group: A function that returns an item's group. With `splits`, the items of a group go to
            the same split. It replaces `group_by`. By default, there are no groups.
        **options: The options that converters share, which `recstream.convert` describes. The
            image options, `labels` and `label_start` are not accepted, because the schema
            declares those settings.

    Returns:
        A `Report`. With `splits`, a dict with a `Report` for each split.

    Raises:
        UsageError: An argument is invalid, or an item has no usable name.
        SourceError: There are no items.
        RecordError: `load` raised an exception or returned an invalid record, and `on_error` is
            not `"skip"`.
    """
    for what, function in {"load": load, "name": name, "label": label, "group": group}.items():
        if not callable(function) and (function is not None or what == "load"):
            raise UsageError(f"{what} must be a function of an item, not {preview(function)}")
    if options.get("group_by") or (group and options.get("group_pattern")):
        raise UsageError(spelled("say which items belong together with {group} alone"))
    if options.get("stratify") and label is None:
        raise UsageError(spelled("{stratify} needs each item's class; give a function as {label}"))
    given = {**options, "group_by": GROUP} if group and options.get("splits") else options
    # The caller's code may open URLs too, and must not get the output's `storage_options`.
    callers, ours = access.current(), access.Access.of(options.get("storage_options"))
    with ours.in_force():
        request = Request.parse("custom", out, given, takes_images=False, has_classes=True)
    listed = Items(items, name, label, group and callers.bound(group))
    with ours.in_force():
        return run(Custom(listed, callers.bound(load), schema, request), request)
