"""The PyTorch snippet, which wraps `rs.open` in a `DataLoader`."""

from __future__ import annotations

from recstream._cli.snippets.nesting import flattening
from recstream._fields.base import Column
from recstream._formats.snippet import Subject, block, list_of, program

_STREAM = '''\
class Stream(IterableDataset):
    """Compressed files are read in order, with no shuffling: each worker takes a part."""

    def __init__(self, dataset):
        self.dataset = dataset

    def __iter__(self):
        worker = get_worker_info()
        return iter(self.dataset.part(worker.id, worker.num_workers) if worker else self.dataset)'''

_COLLATE = """\
def collate(records):
    batch = {key: [record.get(key) for record in records] for key in LISTED}
    return batch | {key: default_collate([record[key] for record in records]) for key in STACKED}"""

_DESCRIBE = """\
def describe(value):
    if hasattr(value, "shape"):
        return f"{tuple(value.shape)} {value.dtype}"
    if isinstance(value, list):
        return f"list of {len(value)}" + (f", first {describe(value[0])}" if value else "")
    return type(value).__name__"""


def for_torch(subject: Subject) -> str:
    streams = not subject.is_indexable
    listed = [column for column in subject.columns if not _stacks(column)]
    imports, options = ["DataLoader"], ["batch_size=32", "num_workers=2"]
    if streams:
        imports += ["IterableDataset", "get_worker_info"]
    elif not subject.is_empty:
        options.append("shuffle=True")
    if listed:
        imports.append("default_collate")
        options.append("collate_fn=collate")
    decode = ", decode=True" if any(column.image for column in subject.columns) else ""
    flatten, transform = flattening(subject)
    show = "print(describe(batch))"
    if subject.columns:
        show = block("for key, value in batch.items():", ["print(key, describe(value))"])
    main = [
        f"dataset = rs.open({subject.source}{decode}{transform})",
        f"loader = DataLoader({'Stream(dataset)' if streams else 'dataset'}, {', '.join(options)})",
        block("for batch in loader:", [show, "break"]),
    ]
    return program(
        f"import recstream as rs\nfrom torch.utils.data import {', '.join(sorted(imports))}",
        flatten,
        _key_lists(subject.columns, listed) if listed else "",
        _COLLATE if listed else "",
        _STREAM if streams else "",
        _DESCRIBE,
        block('if __name__ == "__main__":  # workers may import this file', main),
    )


def _stacks(column: Column) -> bool:
    """Whether `default_collate` batches this column correctly, with one entry per record."""
    if column.optional or column.sequence or None in column.shape:
        return False
    if column.image:
        return column.image.has_one_shape
    if column.shape:
        return not column.is_blob  # `default_collate` would transpose these lists
    return column.dtype != "uint64"  # `default_collate` converts Python ints to int64


def _key_lists(columns: list[Column], listed: list[Column]) -> str:
    lines = [
        f"STACKED = {list_of([column.key for column in columns if _stacks(column)])}",
        "# These keys may vary in shape, be missing or not fit a tensor, so they stay as lists.",
    ]
    if any(column.image for column in listed):
        lines.append("# To stack images, give rs.open a transform that makes them one size.")
    return "\n".join([*lines, f"LISTED = {list_of([column.key for column in listed])}"])
