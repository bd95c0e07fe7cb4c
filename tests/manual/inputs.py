"""Small stand-ins for the files that the manual's examples name."""

import functools
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recstream import convert
from support import coco, texts, voc
from support.archives import tar_of, zip_of
from support.folders import encoded
from support.masks import png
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

    objects = [
        coco.box(n, id_, segmentation=[[10, 5, 30, 5, 30, 15]]) for n, id_ in ((1, 1), (2, 7))
    ]
    for split in ("train", "val"):
        files[f"VOC2012/Annotations/{split}1.xml"] = xml
        files[f"VOC2012/JPEGImages/{split}1.jpg"] = jpeg
        files[f"VOC2012/ImageSets/Main/{split}.txt"] = f"{split}1\n"
        files[f"instances_{split}2017.json"] = json.dumps(coco.instances(annotations=objects))
        files |= {f"{split}2017/{n}.jpg": encoded(photo(n, 20, 40)) for n in (1, 2)}
    files["xml/cat0.xml"] = xml
    files["captions_val2017.json"] = '{"annotations": [{"image_id": 1, "caption": "A cat."}]}'
    files["VOC2012/SegmentationClass/val1.png"] = mask = png(np.ones((voc.HEIGHT, voc.WIDTH)))
    files["VOC2012/ImageSets/Segmentation/val.txt"] = "val1\n"
    files |= {"scenes/images/1.jpg": jpeg, "scenes/masks/1.png": mask}
    files |= {"captioned/1.jpg": jpeg, "captioned/1.txt": "A cat."}
    files["export/data.yaml"] = b"train: train/images\nval: val/images\nnames: [cat]"
    for split in ("train", "val"):
        files[f"export/{split}/images/1.jpg"] = jpeg
        files[f"export/{split}/labels/1.txt"] = b"0 0 0 .5 0 .5 .5"

    def below(folder):
        return {k.removeprefix(folder): v for k, v in files.items() if k.startswith(folder)}

    files |= {f"{name}.zip": zip_of(below(f"{name}/")) for name in ("export", "val2017")}
    classes = {f"{name}.tar": tar_of(below(f"ILSVRC/train/{name}/")) for name in SYNSETS}
    files["ILSVRC2012_img_train.tar"] = tar_of(classes)
    files["ILSVRC2012_img_val.tar"] = tar_of(below("ILSVRC/val/"))
    kit = {"data/ILSVRC2012_validation_ground_truth.txt": b"2\n1\n"}
    kit["data/map_clsloc.txt"] = "{1} 1 goldfish\n{0} 2 tench\n".format(*SYNSETS).encode()
    files["ILSVRC2012_devkit_t12.tar.gz"] = tar_of(kit, "w:gz")

    files["boxes.csv"] = "filename,class,xmin,ymin,xmax,ymax\ncat/cat0.jpg,cat,8,2,16,12\n"
    files["measurements.jsonl"] = '{"id": 1, "mass": 2.5}\n{"id": 2, "mass": 3}\n'
    files["breeds.csv"] = "filename,breed\ncat/cat0.jpg,siamese\ndog/dog0.jpg,beagle\n"
    for part, rows in enumerate(np.arange(200).reshape(2, -1)):
        flowers = {"length": rows / 8, "width": pa.array(rows / 16, mask=rows % 7 == 0)}
        flowers |= {"site": rows // 10, "species": ["iris", "rose"] * 50}
        save = functools.partial(pq.write_table, pa.table(flowers))
        files[f"flowers/{part}.parquet"] = _saved(save)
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
