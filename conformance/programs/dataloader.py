"""Saves, as FOLDER.npz, what a DataLoader with two workers reads from each folder's dataset.

Usage: python dataloader.py fork|spawn FOLDER...
"""

import sys

import numpy as np
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

import recstream as rs


class Parts(IterableDataset):
    def __init__(self, dataset):
        self.dataset = dataset

    def __iter__(self):
        worker = get_worker_info()
        return iter(self.dataset.part(worker.id, worker.num_workers))


def with_worker(record):
    worker = get_worker_info()
    return record | {"worker": worker.id if worker else -1}


if __name__ == "__main__":
    start_method, *folders = sys.argv[1:]
    for folder in folders:
        dataset = rs.open(folder, decode=True, transform=with_worker)
        # The workers inherit a dataset that has an unfinished iteration.
        reading = iter(dataset)
        next(reading)
        loader = DataLoader(
            Parts(dataset) if dataset.compression else dataset,
            batch_size=64,
            shuffle=not dataset.compression,
            num_workers=2,
            multiprocessing_context=start_method,
        )
        batches = list(loader)
        assert 1 + sum(1 for _ in reading) == len(dataset)
        columns = {
            key: np.concatenate([batch[key].numpy() for batch in batches]) for key in batches[0]
        }
        np.savez(f"{folder}.npz", **columns)
