"""The files of a corpus, and how each is read."""

from __future__ import annotations

import codecs
import glob
import os
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from itertools import takewhile
from pathlib import Path

from recstream._formats.archives.base import ARCHIVE_NAME
from recstream._formats.containers import kind_of
from recstream._message import Option, spelled
from recstream._wording import counted
from recstream.convert._engine import Origin, Output, Request
from recstream.convert._engine.neighbours import refuse_to_replace
from recstream.convert._files.digests import sampled_digest
from recstream.convert._files.explorer import Tree
from recstream.convert._files.paths import PathLike, absolute, one_or_more
from recstream.convert._files.scan import Kind, Scan
from recstream.convert._report import EXAMPLES, Tally
from recstream.convert._table.reading.arrow_table import Parquet
from recstream.convert._table.reading.files import Files, TableFile
from recstream.convert._table.reading.json_table import JsonLines
from recstream.convert._table.reading.rows import Reader
from recstream.convert._table.reading.table import IN_GIT_LFS, is_typed, reader_of
from recstream.convert._text import reading
from recstream.errors import SourceError, UsageError

_TABLES = (".jsonl", ".ndjson", ".json", Parquet.suffix, ".arrow", ".csv", ".tsv")
_IN_A_FOLDER = Kind(
    # Names that start with an underscore are sidecar files, of recstream or of Spark.
    re.compile(rb"(?is)\A(?!_).*\.(txt|jsonl|ndjson|json|parquet)(\.(gz|gzip|zst|zstd|bz2))?\Z"),
    "text (.txt, .jsonl, .json, .parquet)",
    "not named as text",
)
_AN_OBJECT = re.compile(rb'\s*\{\s*"')
_USUAL_FIELD, _USUAL_DOCUMENT = "text", "line"


class Listing:
    """The files of a corpus.

    The arguments `field` and `document` are None unless the user set them.
    """

    def __init__(
        self,
        src: PathLike | Iterable[PathLike],
        keeper: Files,
        request: Request,
        field: str | None,
        document: str | None,
    ) -> None:
        self.ignored: dict[str, Tally] = {}
        self._keeper, self._request = keeper, request
        self._field, self._document = field, document
        by_path = {f.path: f for given in one_or_more(src) for f in self._files_at(given)}
        if not by_path:
            raise UsageError("src is empty; give the path of some text")
        self.files = list(by_path.values())
        for out in request.outs:
            _refuse_to_replace(self.files, out)
        self._are_tables = list(map(self._is_a_table, self.files))
        self.origins = [Origin(file.name, file.size, _digest(file), 0) for file in self.files]
        self.field = (field or _USUAL_FIELD) if any(self._are_tables) else None
        self.document = None if all(self._are_tables) else document or _USUAL_DOCUMENT
        if field and not self.field:
            raise UsageError(spelled("{field} is for JSON and Parquet, and this is plain text"))
        if document and not self.document:
            raise UsageError(spelled("{document} is for plain text; here each row is a document"))

    def documents(self, number: int) -> Generator[list[reading.Document], None, None]:
        """Yields a file's documents in batches. Raises before any that was read after a change."""
        file = self.files[number]
        with file.stamps.blamed():
            for documents in self._read(file, self._are_tables[number]):
                file.stamps.confirm()
                yield documents

    def notes(self) -> Iterator[str]:
        counts = Counter(self._are_tables)
        if self.field:
            yield f"the documents of {counted(counts[True], 'file')} are in {self.field!r}"
        if self.document:
            note = f"each {self.document} of plain text is a document, in "
            others = "" if self._document else "; " + Option("document") + " chooses otherwise"
            yield note + counted(counts[False], "file") + others

    def _read(self, file: TableFile, is_a_table: bool) -> reading.Documents:
        if not is_a_table:
            return reading.PLAIN[self._document or _USUAL_DOCUMENT](file)
        reader, field = reader_of(file, self._keeper), self._field or _USUAL_FIELD
        if isinstance(reader, JsonLines):
            return reading.json_lines(file, field)
        return reading.column(reader, field)

    def _files_at(self, given: PathLike) -> list[TableFile]:
        """Returns the files that one source path means.

        A file in a folder or a glob is named by its relative path, to distinguish it from others.
        """
        if "://" in (text := os.fspath(given)) or text == "-":
            return self._keeper.at(given)
        root = absolute(text)
        if ARCHIVE_NAME.search(os.fsencode(root)) and root.is_file():
            return self._members(self._request.tree(root))
        files = self._keeper.at(self._below(root) if root.is_dir() else given)
        if root.is_file():
            return files
        if not root.is_dir():
            steps = takewhile(lambda step: not glob.has_magic(step), Path(text).parent.parts)
            root = absolute(Path(*steps))
        for file in files:
            if file.is_local:
                file.name = Path(file.path).relative_to(root).as_posix()
        return files

    def _below(self, folder: Path) -> list[str]:
        names = (b"x" + suffix.encode() for suffix in self._request.format.suffixes)
        looks_like_text = any(map(_IN_A_FOLDER.pattern.search, names))
        for out in self._request.outs:
            if looks_like_text and out.is_below(folder):
                raise UsageError(
                    f"{out.path} is inside {folder}, and would be read as part of the corpus; "
                    "write elsewhere"
                )
        scan = self._scan(Tree(folder), f"For other names, give a glob such as '{folder}/**/*.md'")
        return list(map(scan.path, range(len(scan.names))))

    def _members(self, tree: Tree) -> list[TableFile]:
        names, files = self._scan(tree, "").names, []
        tree.set_aside(names)
        for name in names:
            member = tree.file(name)
            assert not isinstance(member, str)
            files.append(TableFile(str(member), member.open, is_local=False))
            files[-1].name = os.fsdecode(name)
        return files

    def _scan(self, tree: Tree, advice: str) -> Scan:
        scan = Scan(tree, _IN_A_FOLDER)
        if not scan.names:
            raise scan.nothing_found(advice)
        for reason, found in scan.ignored.items():
            tally = self.ignored.setdefault(reason, Tally())
            tally.count += found.count
            tally.examples = [*tally.examples, *found.examples][:EXAMPLES]
        return scan

    def _is_a_table(self, file: TableFile) -> bool:
        """Returns whether the file has rows. Raises if it is neither a table nor text."""
        with file.open() as stream:
            start = stream.read(4096).removeprefix(codecs.BOM_UTF8)
        # `reader_of` raises for a Git LFS pointer.
        if is_typed(start) or start.startswith(IN_GIT_LFS):
            self._require_the_field(reader_of(file, self._keeper))
            return True
        if b"\0" in start and file.suffix != Parquet.suffix:
            if what := kind_of(start):
                raise SourceError(
                    f"{file.path} is {what}, which is not supported; save or unpack it as text, "
                    "JSON Lines or Parquet, which gzip, zstd or bz2 may compress"
                )
            raise SourceError(
                f"{file.path} has a NUL byte near its start, as UTF-16 and binary files do; save "
                "it as UTF-8, or remove the NUL"
            )
        looks_like_json = bool(_AN_OBJECT.match(start))
        if file.suffix in _TABLES or (looks_like_json and self._field):
            self._require_the_field(reader_of(file, self._keeper))
            return True
        if looks_like_json and not self._document:
            raise UsageError(
                f"{file.path} looks like JSON, but is not named as JSON; "
                + spelled('pass {field="text"} if it is JSON, or {document="line"} if it is not')
            )
        return False

    def _require_the_field(self, reader: Reader) -> None:
        field = self._field or _USUAL_FIELD
        if reader.names is not None and reading.named(field, reader.names) not in reader.names:
            raise SourceError(f"{reader.file.path}: " + reading.lacking(field, reader.names))


def _refuse_to_replace(files: list[TableFile], out: Output) -> None:
    """Raises if `out` would replace a source file, even one of its own that a glob has matched."""
    near = [
        f.path
        for f in files
        if f.is_local and os.path.basename(f.path).startswith(Path(out.name).stem)
    ]
    if near:
        refuse_to_replace(near, out)


def _digest(file: TableFile) -> str:
    """Returns a digest. A local file is only sampled, as a corpus is too large to read twice."""
    return sampled_digest(file.path) if file.is_local else file.digest
