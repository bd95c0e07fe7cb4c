"""`recstream convert voc`, parsed by TensorFlow and compared with the XML."""

import hashlib
import json
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import tensorflow as tf

from support.samples import real
from support.voc import CAT, SIDES, voc_root, xml

SCALARS = dict.fromkeys(["encoded", "format", "filename", "source_id", "key/sha256"], tf.string)
SCALARS |= dict.fromkeys(["height", "width"], tf.int64)
LISTS = {f"bbox/{side}": tf.float32 for side in SIDES}
LISTS |= dict.fromkeys(["class/label", "difficult", "truncated"], tf.int64)
LISTS |= dict.fromkeys(["class/text", "view"], tf.string)
FEATURES = {f"image/{key}": tf.io.FixedLenFeature([], type) for key, type in SCALARS.items()}
FEATURES |= {f"image/object/{key}": tf.io.VarLenFeature(type) for key, type in LISTS.items()}


def convert(src, out, *options):
    command = [sys.executable, "-m", "recstream", "convert", "voc", src, out, "--json", *options]
    return json.loads(subprocess.check_output(command))


def parse(payload):
    example = tf.io.parse_single_example(payload, FEATURES)
    record = {key: example[f"image/{key}"] for key in SCALARS}
    record |= {key: tf.sparse.to_dense(example[f"image/object/{key}"]) for key in LISTS}
    record["shape"] = tf.shape(tf.io.decode_image(record["encoded"], channels=3))
    record["id"] = tf.strings.to_number(record["source_id"], tf.int64)
    return record


def read(report):
    dataset = tf.data.TFRecordDataset(tf.io.gfile.glob(report["pattern"]))
    return list(dataset.map(parse).as_numpy_iterator())


def test_every_box_of_bccd_matches_its_xml(tmp_path):
    src = real("bccd")
    report = convert(src, tmp_path / "all")
    records = read(report)
    ids = {"Platelets": 1, "RBC": 2, "WBC": 3}
    assert len(records) == len({record["id"] for record in records}) == 364

    flat = []
    for record in records:
        image = src / "JPEGImages" / record["filename"].decode()
        root = ElementTree.parse(src / "Annotations" / f"{image.stem}.xml")
        width, height = (int(root.findtext(f"size/{side}")) for side in ("width", "height"))
        assert record["encoded"] == image.read_bytes()
        assert record["key/sha256"].decode() == hashlib.sha256(record["encoded"]).hexdigest()
        assert list(record["shape"][:2]) == [record["height"], record["width"]] == [height, width]

        expected = []
        for node in root.findall("object"):
            sides = [int(node.findtext(f"bndbox/{side}")) for side in SIDES]
            if sides[0] == sides[2] or sides[1] == sides[3]:
                flat.append(f"Annotations/{image.stem}.xml")
                continue
            name = node.findtext("name")
            box = np.divide(sides, (width, height) * 2).astype(np.float32).tolist()
            box += [ids[name], int(node.findtext("difficult")), int(node.findtext("truncated"))]
            expected.append((*box, name.encode(), node.findtext("pose").encode()))
        assert list(zip(*(record[key].tolist() for key in LISTS), strict=True)) == expected

    assert sum(len(record["view"]) for record in records) == 4888 - 2
    assert sum(entry["count"] for entry in report["classes"]) == 4888 - 2
    assert report["finding_counts"] == {"boxes of zero area, dropped": 2}
    assert [finding["file"] for finding in report["findings"]] == sorted(flat)


def test_an_image_with_no_objects_parses_to_empty_lists(tmp_path):
    src = voc_root(tmp_path / "src", {"a": xml(CAT), "b": xml()})
    records = read(convert(src, tmp_path / "train", "--no-shuffle"))
    assert [{len(record[key]) for key in LISTS} for record in records] == [{1}, {0}]
