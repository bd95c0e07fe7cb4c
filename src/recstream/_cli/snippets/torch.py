"""The snippet for PyTorch: `rs.open` under a `DataLoader`."""

from __future__ import annotations

from recstream._cli.snippets.code import block, list_of, program
from recstream._cli.snippets.subject import Subject
from recstream.convert._running.keys import Key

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


def for_torch(subject: Subject) -> str:
    streams = not subject.is_indexable
    listed = [key for key in subject.keys if not _stacks(key)]
    imports, options = ["DataLoader"], ["batch_size=32", "num_workers=2"]
    if streams:
        imports += ["IterableDataset", "get_worker_info"]
    elif not subject.is_empty:
        options.append("shuffle=True")
    if listed:
        imports.append("default_collate")
        options.append("collate_fn=collate")
    decode = ", decode=True" if any(key.image for key in subject.keys) else ""
    main = [
        f"dataset = rs.open({subject.source}{decode})",
        f"loader = DataLoader({'Stream(dataset)' if streams else 'dataset'}, {', '.join(options)})",
        block("for batch in loader:", ["print(batch)", "break"]),
    ]
    return program(
        f"import recstream as rs\nfrom torch.utils.data import {', '.join(sorted(imports))}",
        _key_lists(subject.keys, listed) if listed else "",
        _COLLATE if listed else "",
        _STREAM if streams else "",
        block('if __name__ == "__main__":  # workers may import this file', main),
    )


def _stacks(key: Key) -> bool:
    """Whether `default_collate` makes of it one entry for each record."""
    if key.optional or key.sequence or None in key.shape:
        return False
    if key.image:
        return key.is_one_size
    if key.shape:
        return not key.is_blob  # it would transpose these lists
    return key.dtype != "uint64"  # it makes int64 of Python's integers


def _key_lists(keys: list[Key], listed: list[Key]) -> str:
    lines = [
        f"STACKED = {list_of([key.name for key in keys if _stacks(key)])}",
        "# These may differ in shape, be absent or fit no tensor, so a batch has a list of each.",
    ]
    if any(key.image for key in listed):
        lines.append("# To stack images, give rs.open a transform that makes them one size.")
    return "\n".join([*lines, f"LISTED = {list_of([key.name for key in listed])}"])
