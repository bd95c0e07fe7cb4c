"""WebDataset: a tar of samples, and the indexes that DALI and Energon read."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, ClassVar, cast

from recstream._core.encoder import Encoder
from recstream._core.values import Slot
from recstream._fields.base import Column, Traits
from recstream._fields.blobs import plain_bytes
from recstream._fields.schema import Schema
from recstream._formats.base import Format, Layout, lazily, slots
from recstream._formats.conventions import Conventions

if TYPE_CHECKING:
    from recstream._formats.catalog import Split
    from recstream._formats.reading import ShardReader, Stored
    from recstream._formats.webdataset.reader import TarReader
    from recstream._formats.writing import NewShard, ShardWriter
    from recstream._io.folder import Folder
    from recstream._problem import Problem

_MAGIC, _MAGIC_AT = b"ustar", 257


def _caveats(compression: str | None, columns: list[Column], most_records: int) -> list[str]:
    from recstream._formats.webdataset.guessing import KEY, Guessed
    from recstream._formats.webdataset.members import gathering_member, member_of

    caveats = []
    for column in (column for column in columns if not isinstance(column, Guessed)):
        if column.key == KEY:
            gathering = gathering_member(columns, list(map(member_of, columns)))
            caveats.append(
                f"recstream numbers the samples, so that no key repeats; loaders find the field "
                f"{KEY!r} in the member {gathering}"
            )
        elif column.optional and member_of(column).is_chosen:
            caveats.append(
                f"Hugging Face refuses a tar if only some of its first five samples have "
                f"{column.key!r}; rename the field to something that is not a suffix, so that "
                "it is stored in the json member"
            )
    return caveats


class WebDataset(Format):
    name = "webdataset"
    title = "WebDataset"
    suffixes = (".tar",)
    needs_suffix = True
    compressions = ("gzip",)
    conventions = Conventions(
        "jpg",
        "cls",
        described=False,
        shard_size=256_000_000,
        file_name="filename",
        class_name="class",
    )
    gz_suffix = True
    indexed = True
    is_archive = True
    numbers_records = True
    records_differ = True
    checkpoints = True
    caveats = staticmethod(_caveats)
    catalogs: ClassVar = {
        "huggingface": lazily("hub_card", "HubCard"),
        "wids": lazily("webdataset.catalogs", "Wids"),
        "timm": lazily("webdataset.catalogs", "Timm"),
        "open_clip": lazily("webdataset.catalogs", "OpenClip"),
        "energon": lazily("webdataset.catalogs", "Energon"),
    }
    traits = Traits(
        largest_record=8**11 - 1,
        inferred_float="float64",
        wider=("int64", "uint64", "float64"),
        ragged_arrays=True,
        ragged_blobs=True,
        omits=True,
    )

    def open_files(self, layout: Layout) -> int:
        return 1 + ("energon" in layout.readers)  # DALI's index is written after its tar

    def check(self, columns: list[Column]) -> None:
        from recstream._formats.webdataset.members import members_of

        members_of(columns)

    def encoder(self, schema: Schema) -> Encoder:
        from recstream._formats.webdataset.encoder import SampleEncoder

        return SampleEncoder(slots(schema, schema.columns), schema.conform, schema.columns)

    def whole_encoder(self) -> Encoder:
        from recstream._formats.webdataset.encoder import WholeEncoder

        return WholeEncoder([Slot(Column("sample", "bytes"), plain_bytes)], None)

    def open_shard(self, shard: NewShard) -> ShardWriter:
        from recstream._formats.webdataset.shard import TarShard

        return TarShard(shard)

    def reader(self, stored: Stored) -> ShardReader:
        from recstream._formats.webdataset.reader import TarReader

        return TarReader(stored)

    def surveyed(self, shards: Iterable[ShardReader]) -> list[Column]:
        from recstream._formats.webdataset.guessing import Survey

        survey = Survey()
        for tar in cast("Iterable[TarReader]", shards):
            tar.show_all(survey)
        return survey.columns(is_whole=True)

    def check_together(
        self, dataset: str, shards: list[ShardReader], proven: Collection[str], is_declared: bool
    ) -> list[Problem]:
        from recstream._formats.webdataset.together import repeated_keys, wrong_indexes

        tars = cast("list[TarReader]", shards)
        problems = [] if is_declared else repeated_keys(tars)
        return problems + [each for tar in tars for each in wrong_indexes(dataset, tar, proven)]

    def loading(self, folder: Folder, split: Split) -> dict[str, str]:
        from recstream._formats.webdataset.loading import loading

        return loading(folder, split)

    def has_magic(self, head: bytes) -> bool:
        return head.startswith(_MAGIC, _MAGIC_AT)
