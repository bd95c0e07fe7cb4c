"""Usage: loaders.py JSON

Runs the code that a conversion's summary printed for each loader. For each loader, prints the
length that it reports, and the label and red value of each sample.
"""

import importlib.abc
import importlib.machinery
import json
import shlex
import sys
from functools import partial
from itertools import islice
from unittest import mock

import numpy as np


class Absent(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Stubs torchvision, which fails with this PyTorch. The loaders import it but never use it."""

    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] in ("torchvision", "open_clip") or name.startswith("timm.models"):
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec):
        module = type(sys)(spec.name)
        module.__getattr__ = lambda name: getattr(stand_in, name)
        stand_in = mock.MagicMock()
        return module

    def exec_module(self, module):
        pass


def run(code):
    exec(code, names := {})
    return names


def red(image):
    return int(np.asarray(image.convert("RGB"))[0, 0, 0])


def webdataset(code):
    return None, [(each["cls"], red(each["jpg"])) for each in run(code)["dataset"]]


def wids(code):
    dataset = run(code)["dataset"]
    samples = map(dataset.__getitem__, range(len(dataset)))
    return len(dataset), [(each[".cls"], red(each[".jpg"])) for each in samples]


def energon(code):
    from megatron.energon import get_loader

    dataset = run(code)["dataset"]
    drawn = islice(get_loader(dataset), 20 * len(dataset))  # the loader is endless and mixes epochs
    samples = {
        each.__key__: (each.label, round(255 * float(each.image[0, 0, 0]))) for each in drawn
    }
    return len(dataset), list(samples.values())


def timm(code):
    sys.modules["timm"] = importlib.util.module_from_spec(importlib.util.find_spec("timm"))
    dataset = run(code)["dataset"]
    return len(dataset), [(label, red(image)) for image, label in dataset]


def open_clip(command):
    from open_clip_train import data as module
    from open_clip_train.params import parse_args

    # open_clip is written for webdataset 0.2, which did not mark the end of each tar.
    module.tar_file_expander = partial(module.tar_file_expander, eof_value=None)
    arguments = parse_args([*shlex.split(command)[3:], "--batch-size=1", "--workers=1"])
    arguments.world_size, arguments.rank = 1, 0
    traits = mock.Mock(variable_text=False, naflex_text_in_token_budget=False)
    data = module.get_wds_dataset(
        arguments, red, True, tokenizer=lambda text: [int(text)], model_traits=traits
    )
    samples = [(int(each["text"]), int(each["image"])) for each in data.dataloader]
    return data.dataloader.num_samples, samples


def dali(code):
    from nvidia.dali import pipeline_def

    @pipeline_def(batch_size=1, num_threads=1, device_id=None)
    def pipeline():
        names = run(code)
        found = names["reader"]
        keys = ("image/encoded", "image/class/label") if isinstance(found, dict) else (0, 1)
        return names["fn"].decoders.image(found[keys[0]], device="cpu"), found[keys[1]]

    (made := pipeline()).build()
    (count,) = made.epoch_size().values()
    samples = ([each.at(0) for each in made.run()] for _ in range(count))
    return count, [
        (int(label.tobytes() if label.dtype == np.uint8 else label), int(image[0, 0, 0]))
        for image, label in samples
    ]


if __name__ == "__main__":
    lines = json.loads(sys.argv[1])
    sys.meta_path.insert(0, Absent())
    print(json.dumps({name: globals()[name.lower()](code) for name, code in lines.items()}))
