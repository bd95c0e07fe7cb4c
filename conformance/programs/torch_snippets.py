"""Runs each snippet as a script, and pickles every batch of its loader as SNIPPET.pickle.

Usage: python torch_snippets.py SNIPPET...
"""

import multiprocessing
import pickle
import runpy
import sys
import traceback
from pathlib import Path

import torch

# Spawned workers could not import a script after runpy has finished running it.
multiprocessing.set_start_method("fork")
for snippet in sys.argv[1:]:
    try:
        result = [
            {k: v.numpy() if torch.is_tensor(v) else v for k, v in batch.items()}
            if isinstance(batch, dict)
            else batch
            for batch in runpy.run_path(snippet, run_name="__main__")["loader"]
        ]
    except Exception:
        result = traceback.format_exc()
    Path(f"{snippet}.pickle").write_bytes(pickle.dumps(result))
