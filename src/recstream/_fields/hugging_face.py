"""Reads the column descriptions that Hugging Face datasets keep in an Arrow schema's metadata."""

from __future__ import annotations

import json
from collections import Counter
from typing import Any, NamedTuple

import pyarrow as pa

_FILES = ("Image", "Audio", "Video", "Pdf", "Nifti")


class Feature(NamedTuple):
    """A Hugging Face feature. It is ignored if it is absent or does not match the column's type."""

    said: Any = None

    @classmethod
    def of(cls, schema: pa.Schema) -> Feature:
        """Returns the root feature, whose members are the table's columns."""
        try:
            return cls(json.loads(schema.metadata[b"huggingface"])["info"]["features"])
        except (TypeError, KeyError, ValueError, RecursionError):
            return cls()

    def member(self, name: str) -> Feature:
        if isinstance(self._get("_type"), str):  # a Sequence of a dict is a struct of lists
            return Feature([self.item()._get(name)])
        return Feature(self._get(name))

    def item(self) -> Feature:
        is_list = isinstance(self.said, list) and self.said
        return Feature(self.said[0] if is_list else self._get("feature"))

    def file(self, kind: pa.DataType) -> str | None:
        """Returns the kind of file in each value, such as "image", or None for other values."""
        fits = pa.types.is_struct(kind) and sorted(f.name for f in kind) == ["bytes", "path"]
        fits = fits and kind.field("bytes").type in (pa.binary(), pa.large_binary())
        return self._get("_type").lower() if fits and self._get("_type") in _FILES else None

    def classes(self, kind: pa.DataType) -> dict[str, int]:
        """Returns the class ids by name. A duplicated name gets its id appended."""
        names = self._get("names") if self._get("_type") == "ClassLabel" else None
        if not isinstance(names, list) or not pa.types.is_integer(kind):
            return {}
        times = Counter(texts := list(map(str, names)))
        return {f"{name} ({n})" if times[name] > 1 else name: n for n, name in enumerate(texts)}

    def _get(self, key: str) -> Any:
        return self.said.get(key) if isinstance(self.said, dict) else None
