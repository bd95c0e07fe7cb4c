"""`recstream convert arrays`."""

import re

import numpy as np

import recstream as rs
from support.running import names


def test_the_advice_on_unequal_lengths_can_be_pasted(cli):
    x, y = np.zeros((6, 2, 2), np.uint8), np.arange(6)
    np.savez("mnist", x_train=x, y_train=y, x_test=x[:2], y_test=y[:2])
    command = ["convert", "arrays", "mnist.npz", "out/train", "--format", "idx"]
    advice = re.search(r"--keys \S+", cli(*command, status=1).err)[0]
    assert "6 records in 2 files" in cli(*command, *advice.split()).out
    assert names("out")[2:] == ["train-images-idx3-ubyte", "train-labels-idx1-ubyte"]


def test_several_files_and_a_forgotten_output(cli):
    for name in "xy":
        np.save(name, np.ones((3, 2), np.uint8))
    cli("convert", "arrays", "x.npy", "y.npy", "--if-exists", "overwrite", status=2)
    assert cli("convert", "arrays", "x.npy", "y.npy", "t", "--as-bytes", "--json").json["ok"]
    assert rs.open("t").schema == dict.fromkeys("xy", rs.Array("uint8", 2, as_bytes=True))
    assert "--tfds needs" in cli("convert", "arrays", "x.npy", "t.h5", "--tfds", status=2).err
