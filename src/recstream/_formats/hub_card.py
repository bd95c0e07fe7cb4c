"""The card, `README.md`, whose YAML header tells Hugging Face's `datasets` which files are data.

Without one it goes by names, and takes manifests, rejects and indexes for data too. Only the lines
between two marks in the header are ours. The second has their checksum, which shows an edit.
"""

from __future__ import annotations

import glob
import hashlib
import re
import zlib
from collections import defaultdict
from collections.abc import Hashable

from recstream._commit.manifest import DATA, Manifest
from recstream._fields.specs import columns_of
from recstream._formats import FORMATS
from recstream._formats.base import SHARD_TAG
from recstream._formats.catalog import Catalog, Split
from recstream._formats.snippet import literal, program
from recstream._wording import counted, preview
from recstream.errors import UsageError

_CARD = "README.md"
_BEGIN, _END = "# recstream: begin", "# recstream: end"
_HEADER = re.compile(r"\s*---\r?\n.*?^---[ \t]*\r?$", re.MULTILINE | re.DOTALL)
_OURS = re.compile(
    rf"^{_BEGIN}[^\r\n]*(?P<newline>\r?\n)(?P<lines>.*?)^{_END} ?(?P<sum>[0-9a-f]*)[^\r\n]*",
    re.MULTILINE | re.DOTALL,
)
_NEW = f"""---
{_BEGIN}
{_END}
---

<!-- Describe the dataset here. recstream rewrites only the lines between its marks above. -->
"""
_USUAL_ORDER = ("train", "validation", "val", "test")
_DEFAULT = "default"


class HubCard(Catalog):
    reader = "huggingface"
    title = "Hugging Face"
    is_edited = True
    way_out = f"add the lines `{_BEGIN}` and `{_END}` to its YAML header, or move it away"

    def describe(self, splits: list[Split]) -> dict[str, bytes]:
        lines = ["configs:"]
        for name, own in _configs(splits).items():
            lines += [f"- config_name: {_quoted(name)}", f'  description: "{_contents(own)}"']
            lines += ["  data_files:"]
            for split in own:
                lines += [f"  - split: {_quoted(_split_name(split))}", "    path:"]
                lines += [f"    - {_quoted(pattern)}" for pattern in _patterns(split)]
        return {_CARD: _bytes(_filled(self._own_text() or _NEW, lines))}

    def own_files(self) -> list[str]:
        return [_CARD] if self._own_text() else []

    def remains(self, name: str) -> bytes | None:
        text = _filled(self._own_text() or _NEW, [])
        return None if text == _filled(_NEW, []) else _bytes(text)

    def loading(self, split: Split) -> str | None:
        """Where no card lists it, the folder alone would load side files as data."""
        if split.dataset in self.stale()[1]:
            folder = glob.escape(self.folder.path())
            files = ", ".join(literal(f"{folder}/{pattern}") for pattern in _patterns(split))
            return _loading(literal(split.format), f"data_files=[{files}]", 'split="train"')
        for name, own in _configs(self.splits()).items():
            if any(each.dataset == split.dataset for each in own):
                config = [] if name == _DEFAULT else [literal(name)]
                chosen = f"split={literal(_split_name(split))}"
                return _loading(literal(self.folder.path()), *config, chosen)
        return None

    def require_fit(self, split: Split, compression: str | None) -> None:
        if not _has_its_suffix(split.dataset, split.format):
            suffix = FORMATS[split.format].suffixes[0]
            raise UsageError(
                self.option + f" needs files that end in {suffix}, by which {self.title} knows "
                f"them; end the path with {preview(split.dataset + suffix)}"
            )
        super().require_fit(split, compression)

    def conflict(self, split: Split, other: Split) -> str | None:
        if split.format != other.format:
            return f"is not of the format of {other.dataset}, and {self.title} takes one a folder"
        if _split_name(split) == _split_name(other):
            return f"would be the same {self.title} split as {other.dataset}"
        return None

    def is_wanted(self, manifest: Manifest) -> bool:
        """One split that is empty, or has no suffix, would keep all others from loading."""
        if not super().is_wanted(manifest) or not manifest.counts.records:
            return False
        files = manifest.with_role(DATA)
        return all(_has_its_suffix(file.name, manifest.settings.format) for file in files)

    def _own_text(self) -> str | None:
        """The card, if it has our marks, and nobody else has written between them."""
        text = self.read(_CARD).decode("utf-8-sig", "surrogateescape")
        header = _HEADER.match(text)
        if not header or not (ours := _OURS.search(header[0])):
            return None
        lines = ours["lines"].splitlines()
        return text if not lines or ours["sum"] == _checksum(lines) else None


def _loading(*arguments: str) -> str:
    return program("import datasets", f"dataset = datasets.load_dataset({', '.join(arguments)})")


def _filled(text: str, lines: list[str]) -> str:
    def marked(ours: re.Match[str]) -> str:
        return ours["newline"].join([_BEGIN, *lines, f"{_END} {_checksum(lines)}"])

    return _OURS.sub(marked, text, count=1)


def _checksum(lines: list[str]) -> str:
    """Editors change the ends of lines."""
    return f"{zlib.crc32(_bytes(''.join(map(str.rstrip, lines)))):08x}"


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _has_its_suffix(name: str, format: str) -> bool:
    suffixes = FORMATS[format].suffixes if format in FORMATS else ()
    return name.removesuffix(".gz").endswith(suffixes)


def _configs(splits: list[Split]) -> dict[str, list[Split]]:
    """The splits of a config get the first one's features, so those that differ get their own."""

    def order(split: Split) -> tuple[int, str]:
        return (*_USUAL_ORDER, split.name).index(split.name), split.dataset

    alike = defaultdict(list)
    for split in sorted(splits, key=order):
        alike[_features(split)].append(split)
    configs: dict[str, list[Split]] = {}
    for own in alike.values():
        name = _split_name(own[0]) if configs else _DEFAULT
        while name in configs:
            name += "_"
        configs[name] = own
    return configs


def _contents(splits: list[Split]) -> str:
    """`datasets` keys its cache by the header and the folder's name, and not by the data."""
    shards = [[(each.size, each.crc32c) for each in split.shards] for split in splits]
    records = counted(sum(split.records for split in splits), "record")
    return f"{records}, fingerprint {hashlib.sha256(repr(shards).encode()).hexdigest()[:16]}"


def _features(split: Split) -> Hashable:
    return frozenset(
        (
            (column.key, column.place, column.dtype, column.shape, column.sequence),
            (column.time, column.suffix, column.as_bytes, column.image and column.image.raw),
            tuple((column.labels or {}).items()),
        )
        for column in columns_of(split.schema)
    )


def _split_name(split: Split) -> str:
    """`datasets` takes only words with dots between them, and keeps "all" for itself."""
    name = re.sub(r"[^\w.]|^\.|\.(?!\w)", "_", split.name)
    return f"{name}_" if name.lower() == "all" else name


def _patterns(split: Split) -> list[str]:
    """One for each total in the shards' names, of which an addition brings another."""
    patterns = []
    for shard in split.shards:
        start, rest = shard.name[: len(split.name)], shard.name[len(split.name) :]
        if re.match(SHARD_TAG, rest):
            rest = re.sub("[0-9]", "?", rest, count=rest.index("-of-") - 1)
        patterns.append(glob.escape(start).replace(":", "[:]") + rest)  # or it would be a URL
    return list(dict.fromkeys(patterns))


def _quoted(text: str) -> str:
    """As YAML, which does not join JSON's surrogate pairs."""
    letters = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in text)
    return '"' + "".join(letters) + '"'
