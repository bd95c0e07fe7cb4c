"""What Hugging Face's datasets say of their columns, in a schema's metadata."""

from __future__ import annotations

import json
from collections import Counter
from typing import Any, NamedTuple

import pyarrow as pa

_FILES = ("Image", "Audio", "Video", "Pdf", "Nifti")


class Feature(NamedTuple):
    """One that is absent, or does not fit its column's type, says nothing."""

    said: Any = None

    @classmethod
    def of(cls, schema: pa.Schema) -> Feature:
        """Its members are the columns."""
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
        """What kind of file each value is, in lower case."""
        fits = pa.types.is_struct(kind) and sorted(f.name for f in kind) == ["bytes", "path"]
        fits = fits and kind.field("bytes").type in (pa.binary(), pa.large_binary())
        return self._get("_type").lower() if fits and self._get("_type") in _FILES else None

    def classes(self, kind: pa.DataType) -> dict[str, int]:
        """By name. A name that several have gets each one's id after it."""
        names = self._get("names") if self._get("_type") == "ClassLabel" else None
        if not isinstance(names, list) or not pa.types.is_integer(kind):
            return {}
        times = Counter(texts := list(map(str, names)))
        return {f"{name} ({n})" if times[name] > 1 else name: n for n, name in enumerate(texts)}

    def _get(self, key: str) -> Any:
        return self.said.get(key) if isinstance(self.said, dict) else None
