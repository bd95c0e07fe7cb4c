"""Small stand-ins for the files that the manual's examples name."""

import functools
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recstream import convert
from support import coco, texts, voc
from support.folders import encoded
from support.samples import photo

PETS = [f"{pet}/{pet}{number}" for pet in ("cat", "dog") for number in range(50)]
SYNSETS = ["n01440764", "n01443537"]


def prepare(folder, blocks):
    """Makes the files and folders that `blocks` mention."""
    code = "".join(block.code for block in blocks)
    mentioned = {name: data for name, data in _files().items() if name.split("/")[0] in code}
    voc.files(folder, mentioned)
    if "old/train" in code:
        convert.images(voc.files(folder, _files()) / "photos", folder / "old/train")


@functools.cache
def _files():
    jpeg, xml = voc.JPEG, voc.xml(voc.CAT)
    files = {f"photos/{name}.jpg": jpeg for name in PETS}
    files |= {f"val_photos/{name}.jpg": jpeg for name in PETS[::25]}
    files |= {f"digits/{n % 10}/{n}.png": encoded(photo(n, 8, 8), "PNG") for n in range(40)}
    files["classes.txt"] = "cat\ndog\n"
    files["cat.png"] = encoded(np.zeros((768, 1024, 3), np.uint8), "PNG")
    files["cat-mask.png"] = encoded(np.ones((768, 1024), np.uint8), "PNG")

    for number, synset in enumerate(SYNSETS):
        files[f"ILSVRC/train/{synset}/{synset}_1.JPEG"] = jpeg
        files[f"ILSVRC/boxes/{synset}/{synset}_1.xml"] = voc.xml((synset, *voc.CAT[1:]))
        files[f"ILSVRC/val/{number}.JPEG"] = jpeg
    files["synsets.txt"] = files["val_synsets.txt"] = "\n".join(SYNSETS)
    files["words.txt"] = f"{SYNSETS[0]}\ttench\n{SYNSETS[1]}\tgoldfish\n"

    for split in ("train", "val"):
        files[f"VOC2012/Annotations/{split}1.xml"] = xml
        files[f"VOC2012/JPEGImages/{split}1.jpg"] = jpeg
        files[f"VOC2012/ImageSets/Main/{split}.txt"] = f"{split}1\n"
        files[f"instances_{split}2017.json"] = json.dumps(coco.instances())
        files |= {f"{split}2017/{n}.jpg": encoded(photo(n, 20, 40)) for n in (1, 2)}
    files["xml/cat0.xml"] = xml

    files["boxes.csv"] = "filename,class,xmin,ymin,xmax,ymax\ncat/cat0.jpg,cat,8,2,16,12\n"
    files["measurements.jsonl"] = '{"id": 1, "mass": 2.5}\n{"id": 2, "mass": 3}\n'
    features = {"image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": ["cat"]}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pets = pa.table({"image": [{"bytes": jpeg, "path": "a.jpg"}], "label": [0]}, metadata=metadata)
    files["oxford-pets/data/train-0.parquet"] = _saved(functools.partial(pq.write_table, pets))
    files["tokenizer.json"] = json.dumps(texts.spec(end="<|endoftext|>"))
    files["corpus/a.jsonl"] = texts.json_lines(f"Document {n}." for n in range(50))
    files["books/a.txt"] = files["books/b.txt"] = "One.\n\nTwo, and\nthree.\n"
    x, y = np.zeros((10, 28, 28), np.uint8), np.arange(10)
    files["features.npy"], files["labels.npy"] = _saved(np.save, x), _saved(np.save, y)
    files["mnist.npz"] = _saved(np.savez, x_train=x, y_train=y, x_test=x[:5], y_test=y[:5])
    return files


def _saved(save, *arrays, **named):
    buffer = io.BytesIO()
    save(buffer, *arrays, **named)
    return buffer.getvalue()
