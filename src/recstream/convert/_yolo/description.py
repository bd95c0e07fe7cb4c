"""Reads the YAML file of a YOLO dataset, and finds the folders and lists that it names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from recstream._fields.keypoints import MOST_POINTS
from recstream._message import Option
from recstream._wording import preview
from recstream.convert._classes.names import clean
from recstream.convert._files.explorer import Explorer
from recstream.convert._files.paths import PathLike, absolute
from recstream.convert._files.stamps import unchanged
from recstream.convert._files.text import not_utf8
from recstream.convert._report import some
from recstream.errors import SourceError

_LARGEST = 4 << 20  # bytes
_DEEPEST = 32
_SPLITS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
_YAML = (".yaml", ".yml")
_COUNT = re.compile(r"[0-9]{1,6}")


class Description:
    """The contents of the YAML file.

    Attributes:
        names: The name of each class, by its number.
        keypoints: The number of keypoints and of values per keypoint, or None.
    """

    def __init__(self, src: PathLike, explorer: Explorer) -> None:
        self._explorer = explorer
        self.path = path = _find(src, explorer)
        keys = _read(path, explorer)
        self.names = self._names(keys.get("names"), keys.get("nc"))
        self.keypoints = self._keypoints(keys.get("kpt_shape"))
        base = _joined(path.parent, stated) if isinstance(stated := keys.get("path"), str) else None
        self._archive = explorer.archive_of(path)
        self._base = (
            base if base and self._exists(base) and explorer.is_folder(base) else path.parent
        )
        self.splits = {_SPLITS[key]: keys[key] for key in keys if key in _SPLITS and keys[key]}
        self.splits = {name: at for name, at in self.splits.items() if at not in ("null", "~")}
        if not self.splits:
            raise SourceError(f"{path} has no train, val or test, which say where the images are")

    def places(self, split: str | None) -> tuple[Path, list[Path], list[str]]:
        """Locates one split, or all splits if `split` is None.

        Returns a root folder that contains all their images, their image folders and list files,
        and notes for the report.
        """
        if split is not None and _SPLITS.get(split.lower()) not in self.splits:
            raise SourceError(f"{self.path} has no split {split!r}; it has {some(self.splits)}")
        found, notes_of = self._found()
        chosen = [_SPLITS[split.lower()]] if split else [*found]
        lacking = [name for name in chosen if None in found[name]]
        if lacking == chosen:
            entry = self._entries(lacking[0])[found[lacking[0]].index(None)]
            raise SourceError(
                f"{self.path} says that {lacking[0]} is at {entry[:300]!r}, which is not in "
                f"{self._base}; correct that entry, or the key 'path'"
            )
        notes = [note for name, note in notes_of if name in chosen]
        notes += [f"the split {name} is not there, and is left out" for name in lacking]
        chosen = [name for name in chosen if name not in lacking]
        if len(chosen) > 1:
            notes.append(
                f"the output has the images of {some(chosen)}; for one split, pass "
                + Option("split")
            )
        places = [place for name in chosen for place in found[name] if place]
        return self._root(places), places, notes

    def _root(self, places: list[Path]) -> Path:
        homes = [self._home(place) for place in places]
        for root in (self._base, homes[0], homes[0].parent):
            if all(root in (home, home.parent) for home in homes):
                return root
        raise SourceError(
            f"the images of {self.path} are in unrelated folders, {some([*map(str, homes)])}; "
            "convert one at a time with " + Option("split") + ", and append the others to the first"
        )

    def _home(self, place: Path) -> Path:
        """Returns the folder that contains both the images at `place` and their labels."""
        steps = (step for step in (place, *place.parents) if step != self._base)
        images = next((step for step in steps if step.name.lower() == "images"), None)
        if images and images not in self._base.parents:
            return images.parent
        return place if self._explorer.is_folder(place) else place.parent

    def _entries(self, split: str) -> list[str]:
        entries = at if isinstance(at := self.splits[split], list) else [at]
        if not all(isinstance(entry, str) for entry in entries):
            raise SourceError(f"{self.path}: {split} should be a path, or a list of paths")
        return entries

    def _found(self) -> tuple[dict[str, list[Path | None]], list[tuple[str, str]]]:
        """Returns each split's locations, and a note for each path that had to be shortened."""
        entries = [(name, entry) for name in self.splits for entry in self._entries(name)]
        exact = {entry: self._place(entry) for _, entry in entries}
        places = {entry: place or self._shortened(entry) for entry, place in exact.items()}
        found: dict[str, list[Path | None]] = {name: [] for name in self.splits}
        notes = []
        for name, entry in entries:
            if (place := places[entry]) and not exact[entry]:
                others = (other for each, other in places.items() if each != entry and other)
                if any(other.is_relative_to(place) for other in others):
                    place = None  # the shortened path contains another split's images
                else:
                    notes.append(
                        (name, f"{name} is not at {entry[:300]}, and is taken from {place}")
                    )
            found[name].append(place)
        return found, notes

    def _place(self, entry: str) -> Path | None:
        """Resolves a path. Roboflow's paths start with a spurious "..", so try without it first."""
        meant = re.sub(r"\A\.\.[/\\]", "", entry)
        return next(filter(self._exists, (_joined(self._base, at) for at in (meant, entry))), None)

    def _shortened(self, entry: str) -> Path | None:
        """Drops leading folders from a path, such as one from another machine, until it exists."""
        steps = [step for step in re.split(r"[/\\]+", entry) if step not in ("", ".", "..")]
        tails = ("/".join(steps[start:]) for start in range(len(steps))[-_DEEPEST:])
        return next(filter(self._exists, (_joined(self._base, tail) for tail in tails)), None)

    def _exists(self, place: Path) -> bool:
        """Returns whether `place` exists. For a YAML file in an archive, it must be inside too."""
        if self._archive and not place.is_relative_to(self._archive):
            return False
        return self._explorer.is_folder(place) or self._explorer.is_file(place)

    def _names(self, names: Any, count: Any) -> dict[int, str]:
        if not names and isinstance(count, str) and _COUNT.fullmatch(count):
            names = [f"class_{number}" for number in range(int(count))]
        numbered = {str(n): name for n, name in enumerate(names)} if type(names) is list else names
        if not numbered or not isinstance(numbered, dict):
            raise SourceError(
                f"{self.path} has no list of names; give it one, as names: [cat, dog]"
            )
        for number, name in numbered.items():
            if not _COUNT.fullmatch(number) or not isinstance(name, str) or not clean(name):
                problem = f"names should have a number and a name, not {preview(number)}"
                raise SourceError(f"{self.path}: {problem}: {preview(name)}")
        return {int(number): clean(name) for number, name in numbered.items()}

    def _keypoints(self, shape: Any) -> tuple[int, int] | None:
        if not shape:
            return None
        if isinstance(shape, list) and shape[1:] in (["2"], ["3"]):
            is_a_count = isinstance(shape[0], str) and _COUNT.fullmatch(shape[0])
            if is_a_count and 0 < int(shape[0]) <= MOST_POINTS:
                return int(shape[0]), int(shape[1])
        raise SourceError(f"{self.path}: kpt_shape should be a count and 2 or 3, as in [17, 3]")


def _joined(folder: Path, path: str) -> Path:
    return Path(os.path.normpath(folder / os.path.expanduser(path.replace("\\", "/"))))


def _find(src: PathLike, explorer: Explorer) -> Path:
    path = Path(os.path.normpath(absolute(src)))
    if path.suffix.lower() in _YAML:
        return path
    root = explorer.root(path)
    found = [child for child in explorer.children(root) if child.suffix.lower() in _YAML]
    found = [child for child in found if child.stem.lower() == "data"] or found
    if len(found) != 1:
        has = f"several: {some([each.name for each in found])}" if found else "none"
        raise SourceError(f"give the dataset's YAML file, such as data.yaml; {root} has {has}")
    return found[0]


def _read(path: Path, explorer: Explorer) -> dict[str, Any]:
    """Parses the YAML file. All values stay strings, so a class may be named `no` or `007`."""
    import yaml

    with unchanged(document := explorer.regular_file(path)), document.open("rb") as file:
        data = file.read(_LARGEST + 1)
    if len(data) > _LARGEST:
        raise SourceError(f"{path} has over {_LARGEST >> 20} MiB, too large for a dataset's YAML")
    try:
        if max(_depths(yaml.parse(data, yaml.BaseLoader)), default=0) > _DEEPEST:
            raise SourceError(f"{path} is nested more than {_DEEPEST} deep")
        keys = yaml.load(data, yaml.BaseLoader)
    except yaml.reader.ReaderError:
        raise not_utf8(path) from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else path
        raise SourceError(f"{where}: not valid YAML ({getattr(error, 'problem', error)})") from None
    return {key.lower(): value for key, value in keys.items()} if isinstance(keys, dict) else {}


def _depths(events: Iterator[Any]) -> Iterator[int]:
    """Yields the nesting depth at each event, and stops after the first that is too deep."""
    import yaml

    depth = 0
    for event in events:
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        yield depth
        if depth > _DEEPEST:
            return
