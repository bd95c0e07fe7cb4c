"""Reads tars with DALI, and indexes other tars with its wds2idx. Does not import recstream."""

import json
import sys

import numpy as np
from nvidia.dali import fn, pipeline_def
from wds2idx import IndexCreator

tars, indexes, to_index = json.loads(sys.argv[1])
for tar, index in to_index:
    with IndexCreator(tar, index, verbose=False) as creator:
        creator.create_index()


@pipeline_def(batch_size=8, num_threads=1, device_id=None)
def pipeline():
    jpg, cls = fn.readers.webdataset(paths=tars, index_paths=indexes, ext=["jpg", "cls"])
    return fn.decoders.image(jpg), cls


print(json.dumps([[np.array(each).tolist() for each in batch] for batch in pipeline().run()]))
