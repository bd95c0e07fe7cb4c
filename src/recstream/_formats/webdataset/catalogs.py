"""The files that list a folder's shards and sample counts for wids, timm, open_clip and Energon."""

from __future__ import annotations

import re
from typing import Any, ClassVar

from recstream._fields.specs import columns_of
from recstream._formats.catalog import Catalog, Split
from recstream._formats.snippet import literal
from recstream._formats.webdataset.loading import braced, members_in
from recstream._formats.webdataset.members import GATHERED, members_of
from recstream._formats.webdataset.signing import as_json, is_signed, signed_json, signed_yaml
from recstream._message import Option
from recstream._platform import shell_quoted
from recstream._wording import preview
from recstream.errors import UsageError

# These loaders treat a shard's name as a URL, and expand braces and variables in it.
_PLAIN_NAME = re.compile(r"[\w .+@=-]+")


class _OfTars(Catalog):
    files: ClassVar[tuple[str, ...]] = ()
    seeks: ClassVar[bool] = False
    # The members that the loader looks for. A sample must have one member from each inner tuple.
    needs: ClassVar[tuple[tuple[str, ...], ...]] = ()

    def own_files(self) -> list[str]:
        return [name for name in self.files if is_signed(self.read(name))]

    def check(self, split: Split, compression: str | None) -> None:
        if compression and self.seeks:
            problem = f", since {self.title} seeks in a tar; drop one"
            raise UsageError(
                self.option + " cannot be combined with " + Option("compression") + problem
            )
        if not _PLAIN_NAME.fullmatch(split.dataset):
            raise UsageError(
                f"{self.title} would misread the name {preview(split.dataset)}; use only letters, "
                "digits, spaces and . + @ = _ -"
            )

    def doubt(self, split: Split) -> str | None:
        members = members_in(split)
        for choices in (each for each in self.needs if not {*each} & {*members}):
            return (
                f"{self.title} looks for the member {' or '.join(choices)} unless configured "
                f"otherwise, and these samples have {', '.join(members)}"
            )
        return None


class Wids(_OfTars):
    reader = title = "wids"
    seeks = True

    def own_files(self) -> list[str]:
        names = (name for name in self.folder.names() if name.endswith(".wids.json"))
        return [name for name in names if is_signed(self.read(name))]

    def conflict(self, split: Split, other: Split) -> None:
        """Splits never conflict, since each has its own index."""

    def describe(self, splits: list[Split]) -> dict[str, bytes]:
        def index(split: Split) -> bytes:
            shards = [
                {"url": shard.name, "nsamples": shard.records, "filesize": shard.size}
                for shard in split.shards
            ]
            return signed_json({"wids_version": 1, "shardlist": shards})

        return {self._index_of(split): index(split) for split in splits}

    def loading(self, split: Split) -> str:
        path = self.folder.path(self._index_of(split))
        # Otherwise wids copies each local shard to a cache, and still reads it after an overwrite.
        in_place = "" if "://" in path else ", localname=str"
        return f"import wids\ndataset = wids.ShardListDataset({literal(path)}{in_place})"

    def _index_of(self, split: Split) -> str:
        return f"_{split.dataset}.wids.json"


class Timm(_OfTars):
    reader = title = "timm"
    files = ("_info.json",)
    needs = (("jpg", "png", "webp"), ("cls",))

    def check(self, split: Split, compression: str | None) -> None:
        super().check(split, compression)
        if "tar" in split.name or ".." in split.name:
            raise UsageError(
                f"timm treats a split name that contains 'tar' or '..' as a list of shards, so it "
                f"cannot load {preview(split.name)}; choose another name"
            )

    def describe(self, splits: list[Split]) -> dict[str, bytes]:
        entries = {
            split.name: {
                "name": split.name,
                "num_samples": split.records,
                "filenames": [shard.name for shard in split.shards],
                "shard_lengths": [shard.records for shard in split.shards],
            }
            for split in splits
        }
        return {self.files[0]: signed_json({"splits": dict(sorted(entries.items()))})}

    def loading(self, split: Split) -> str:
        where = f"root={literal(self.folder.path())}, split={literal(split.name)}"
        return f'from timm.data import create_dataset\ndataset = create_dataset("wds/", {where})'


class OpenClip(_OfTars):
    reader = title = "open_clip"
    files = ("sizes.json",)
    needs = (("jpg", "png", "jpeg", "webp"), ("txt",))

    def conflict(self, split: Split, other: Split) -> None:
        """Splits never conflict, since open_clip knows only shards."""

    def describe(self, splits: list[Split]) -> dict[str, bytes]:
        counts = ((shard.name, shard.records) for split in splits for shard in split.shards)
        return {self.files[0]: signed_json(dict(sorted(counts)))}

    def loading(self, split: Split) -> str:
        shards = shell_quoted(braced(self.folder, split))
        return f"python -m open_clip_train.main --dataset-type webdataset --train-data {shards}"


_SPLITS, _COUNTS, _SAMPLES = (f".nv-meta/{n}" for n in ("split.yaml", ".info.json", "dataset.yaml"))
_CRUDE = "CrudeWebdataset"
_COOKER = """\
from megatron.energon import Cooker, DefaultTaskEncoder, stateless
class Encoder(DefaultTaskEncoder):  # this cooker leaves each sample a dict of its members
    cookers = [Cooker(stateless(lambda sample: sample))]
"""


class Energon(_OfTars):
    """Energon also needs an index beside each shard, which is written as a shard member."""

    reader, title = "energon", "Energon"
    files = (_SPLITS, _SAMPLES)
    seeks = True
    is_edited = True

    def own_files(self) -> list[str]:
        """The counts file has no room for a signature, so the splits file is signed for both.

        The splits file is written first.
        """
        own = super().own_files()
        return [_COUNTS, *reversed(own)] if _SPLITS in own else own

    def conflict(self, split: Split, other: Split) -> str | None:
        if split.schema and other.schema and _samples(split) != _samples(other):
            return f"has a different sample type from {other.dataset}, and Energon allows only one"
        return super().conflict(split, other)

    def describe(self, splits: list[Split]) -> dict[str, bytes]:
        splits = sorted(splits, key=lambda split: split.name)
        parts = {split.name: [shard.name for shard in split.shards] for split in splits}
        counts = {shard.name: shard.records for split in splits for shard in split.shards}
        files = {
            _SPLITS: signed_yaml({"split_parts": parts, "exclude": []}),
            _COUNTS: as_json({"shard_counts": counts}),
        }
        if not (there := self.read(_SAMPLES)) or is_signed(there):  # users often write their own
            files[_SAMPLES] = signed_yaml(_samples(splits[0]))
        return files

    def loading(self, split: Split) -> str:
        is_crude = _samples(split) == _named(_CRUDE)
        return (
            "from megatron.energon import WorkerConfig, get_train_dataset\n"
            f"{_COOKER * is_crude}dataset = get_train_dataset(\n    {literal(self.folder.path())},"
            f"{' task_encoder=Encoder(),' * is_crude}\n"
            f"    split_part={literal(split.name)}, batch_size=None, shuffle_buffer_size=100,\n"
            "    max_samples_per_sequence=100, worker_config=WorkerConfig.default_worker_config(),"
            "\n)"
        )


def _samples(split: Split) -> dict[str, Any]:
    """Returns Energon's sample type.

    If no built-in one fits, the user's cooker gets the members.
    """
    columns = columns_of(split.schema)
    pairs = zip(columns, members_of(columns), strict=True)
    images = [member.name for column, member in pairs if column.image and not column.image.raw]
    members = {*members_in(split)} - {GATHERED}
    for kind, fields in (
        ("CaptioningSample", {"image": images[:1], "caption": ["txt"]}),
        ("ImageClassificationSample", {"image": images[:1], "label": ["cls"]}),
        ("ImageSample", {"image": images[:1]}),
        ("TextSample", {"text": ["txt"]}),
    ):
        if all(fields.values()) and members == {names[0] for names in fields.values()}:
            field_map = {field: names[0] for field, names in fields.items()}
            return {"sample_type": _named(kind), "field_map": field_map}
    return _named(_CRUDE)


def _named(kind: str) -> dict[str, Any]:
    return {"__module__": "megatron.energon", "__class__": kind}
