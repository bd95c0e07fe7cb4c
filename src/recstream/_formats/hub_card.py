"""The dataset card, `README.md`, whose YAML header lists the data files for Hugging Face.

Without a card, `datasets` guesses from file names, and mistakes manifests, rejects files and
indexes for data. recstream owns only the lines between two markers in the header. The second marker
holds a checksum of those lines, which reveals any edit.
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
        """Names the files if no card lists the split, or sidecar files would load as data."""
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
                self.option
                + f" needs files that end in {suffix}, which is how {self.title} recognises "
                f"them; end the path with {preview(split.dataset + suffix)}"
            )
        super().require_fit(split, compression)

    def conflict(self, split: Split, other: Split) -> str | None:
        if split.format != other.format:
            return (
                f"has a different format from {other.dataset}, and {self.title} allows one "
                "format in a folder"
            )
        if _split_name(split) == _split_name(other):
            return f"would be the same {self.title} split as {other.dataset}"
        return None

    def is_wanted(self, manifest: Manifest) -> bool:
        """Skips a split that is empty or has no suffix, since no other split would then load."""
        if not super().is_wanted(manifest) or not manifest.counts.records:
            return False
        files = manifest.with_role(DATA)
        return all(_has_its_suffix(file.name, manifest.settings.format) for file in files)

    def _own_text(self) -> str | None:
        """Returns the card if it has our markers and the lines between them are unedited."""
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
    """Ignores trailing whitespace and line endings, which editors change."""
    return f"{zlib.crc32(_bytes(''.join(map(str.rstrip, lines)))):08x}"


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _has_its_suffix(name: str, format: str) -> bool:
    suffixes = FORMATS[format].suffixes if format in FORMATS else ()
    return name.removesuffix(".gz").endswith(suffixes)


def _configs(splits: list[Split]) -> dict[str, list[Split]]:
    """Groups splits by their features, since all splits of a config use the first one's."""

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
    """Fingerprints the data, since `datasets` keys its cache only by header and folder name."""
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
    """Returns a name that `datasets` accepts: words joined by dots, and not "all"."""
    name = re.sub(r"[^\w.]|^\.|\.(?!\w)", "_", split.name)
    return f"{name}_" if name.lower() == "all" else name


def _patterns(split: Split) -> list[str]:
    """Returns a glob for each total in the shards' names. Each append adds a new total."""
    patterns = []
    for shard in split.shards:
        start, rest = shard.name[: len(split.name)], shard.name[len(split.name) :]
        if re.match(SHARD_TAG, rest):
            rest = re.sub("[0-9]", "?", rest, count=rest.index("-of-") - 1)
        # A bare colon would make the pattern a URL.
        patterns.append(glob.escape(start).replace(":", "[:]") + rest)
    return list(dict.fromkeys(patterns))


def _quoted(text: str) -> str:
    """Quotes text for YAML. JSON quoting will not do, as YAML does not join surrogate pairs."""
    letters = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in text)
    return '"' + "".join(letters) + '"'
