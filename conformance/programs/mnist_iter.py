"""Saves what MXNet reads from an IDX pair. Runs in MXNet's own environment.

Usage: python mnist_iter.py OUT.npz IMAGES LABELS NUM_PARTS PART_INDEX...
"""

import contextlib
import sys

import mxnet as mx
import numpy as np

out, image, label, num_parts, *indexes = sys.argv[1:]
images, labels, parts = [], [], []
for index in map(int, indexes):
    batches = []
    with contextlib.suppress(StopIteration):  # the constructor raises this if it finds no image
        batches = mx.io.MNISTIter(
            image=image,
            label=label,
            batch_size=1,  # a larger batch would drop each part's remainder
            shuffle=False,
            silent=True,
            num_parts=int(num_parts),
            part_index=index,
        )
    for batch in batches:
        images.append(batch.data[0].asnumpy()[0, 0] * 256)
        labels.append(batch.label[0].asnumpy()[0])
        parts.append(index)
np.savez(out, images=images, labels=labels, parts=parts)
