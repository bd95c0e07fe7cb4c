"""The names of recstream's own files. The underscore keeps them out of a trainer's glob."""

from __future__ import annotations

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class OwnNames:
    dataset: str  # the last part of the writer's path

    @classmethod
    def marked_by(cls, name: str) -> OwnNames | None:
        """The dataset whose manifest or staging folder has that name."""
        match = re.fullmatch(r"_(.+)\.(?:manifest\.json|partial)", name, re.DOTALL)
        return cls(match[1]) if match else None

    @property
    def manifest(self) -> str:
        return f"_{self.dataset}.manifest.json"

    @property
    def rejects(self) -> str:
        return f"_{self.dataset}.rejects.jsonl"

    @property
    def indexes(self) -> str:
        return f"_{self.dataset}.index"

    @property
    def staging(self) -> str:
        return f"_{self.dataset}.partial"

    def index(self, data_file: str) -> str:
        return f"{self.indexes}/{data_file}.idx"

    def staged(self, name: str) -> str:
        return f"{self.staging}/{name}"

    def may_list(self, name: object) -> bool:
        """Whether a manifest or a journal may name this file: none may reach out of the folder."""
        if not isinstance(name, str):
            return False
        plain = name.removeprefix(f"{self.indexes}/")
        return plain not in ("", ".", "..") and "/" not in plain and "\0" not in plain
