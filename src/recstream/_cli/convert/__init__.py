"""`recstream convert`: a command for each function of `recstream.convert`."""

import glob
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from recstream import convert
from recstream._cli.choosing import Fields, Group
from recstream._cli.convert.running import add, app
from recstream._cli.options import file_option, folder_option, option, size_option
from recstream._fields.box_forms import LAYOUTS
from recstream._formats.resolving import titles

__all__ = ["app"]


def _source(help: str, **settings: Any) -> object:
    return typer.Argument(metavar="SRC", help=help, **settings)


def _file(help: str) -> object:
    return Annotated[Path, _source(help, exists=True, dir_okay=False)]


def _folder(help: str) -> object:
    return Annotated[Path, _source(help, exists=True, file_okay=False)]


def _existing_tables(sources: list[str]) -> list[str]:
    """A mistyped name is bad usage, as for the other converters."""
    for source in sources:
        is_a_name = source != "-" and "://" not in source and not glob.has_magic(source)
        if is_a_name and not os.path.exists(source):
            raise typer.BadParameter(f"File {source!r} does not exist.")
    return sources


_ITS_IMAGES = folder_option("The folder of the images it names.")

add(
    convert.images,
    "Convert a folder of images for classification. Labels count from 0.",
    f"{titles(lambda format: format.conventions.shard_size)} is sharded at 256MB if OUT has no "
    "suffix and no shard option is given.",
    examples=[
        "photos data/train",
        "photos data/val --on-error skip --if-exists resume",
        "photos data/train.h5 --size 224x224",
        "digits data/train --format idx --size 28x28",
    ],
    src=_folder("A folder with a folder per class, or a flat folder of images."),
)
add(
    convert.imagenet,
    "Convert ImageNet as build_imagenet_data.py does. Labels count from 1.",
    "Here the defaults are --image-format jpeg and --exif ignore.",
    "An OUT named train gets 1,024 shards and validation 128, if there are that many images.",
    examples=[
        "train data/train --words words.txt --boxes bbox",
        "val data/validation --ground-truth val.txt",
    ],
    src=_folder("A folder with a folder per synset, or a flat folder with --ground-truth."),
    words=Annotated[
        Path | None, file_option("A synset and its words on each line, for image/class/text.")
    ],
    boxes=Annotated[
        Path | None, folder_option("XML files with boxes, each named after its image.")
    ],
)
add(
    convert.voc,
    "Convert Pascal VOC XML and its images for detection. Labels count from 1.",
    "Writes the Object Detection API's keys and label_map.pbtxt, and reports each repaired box.",
    examples=[
        "VOCdevkit/VOC2012 data/train --split train",
        "xml data/train --images photos --labels classes.txt",
    ],
    src=_folder("A VOC root, with Annotations and JPEGImages, or a folder of XML files."),
    images=Annotated[
        Path | None,
        folder_option("Where the images are. Default: JPEGImages, or beside the XML files."),
    ],
    split=Annotated[
        str | None,
        option("NAME", "Only the images in ImageSets/Main/NAME.txt, or in the file NAME."),
    ],
)
add(
    convert.coco,
    "Convert COCO's boxes for detection. Classes keep their category ids.",
    "It also writes label_map.pbtxt. Masks and keypoints are not written.",
    examples=[
        "instances_val2017.json data/val --images val2017",
        "export.json data/train --images img --labels ids.txt",
    ],
    src=_file("An instances JSON file."),
    images=Annotated[Path, _ITS_IMAGES],
)
add(
    convert.table,
    "Convert a table: of boxes, of files and labels, or of any columns.",
    "For detection: filename, class, xmin, ymin, xmax, ymax, or a file and Turi Create "
    "annotations.\nFor classification: only a file and a label. Any other table gets a key for "
    "each column.",
    examples=[
        "boxes.csv data/train --images photos",
        "'parts/*.parquet' data/train.h5",
        "dogs.csv data/train --images img --column file=id",
        "mnist.csv data/train --format idx --pixels 28x28",
    ],
    src=Annotated[
        list[str],
        _source(
            "CSV, JSON, Parquet or Arrow: files, a glob, a URL, or - for standard input.",
            callback=_existing_tables,
        ),
    ],
    images=Annotated[Path | None, _ITS_IMAGES],
    column=Annotated[
        list[str] | None,
        option("ROLE=NAME", "The column of the file, the class or the box. A box may have four."),
    ],
    box_layout=Annotated[str | None, option("|".join(LAYOUTS), "What a box's four numbers are.")],
    pixels=Annotated[Any, size_option("The numbered columns are an image of this size.")],
)
add(
    convert.text,
    "Tokenize text into the field tokens: a record for each document, or packed.",
    "It needs the extra `text`. The tokenizer adds its own special tokens, and never cuts or pads.",
    examples=[
        "corpus data/train --tokenizer openai-community/gpt2",
        "'*.json.gz' train --tokenizer my.json --end-token 0",
        "books train.h5 --tokenizer my.json --pack 2048",
    ],
    src=Annotated[
        list[str],
        _source(
            "Plain text, JSON Lines or Parquet, compressed or not: files, folders or globs.",
            callback=_existing_tables,
        ),
    ],
    tokenizer=Annotated[
        str, option("NAME_OR_FILE", "A name on the Hugging Face Hub, or a tokenizer.json.")
    ],
    field=Annotated[
        str | None, option("NAME", "Where JSON and Parquet have the text. Default: text.")
    ],
    document=Annotated[
        str | None,
        option("line|paragraph|file", "What a document is in plain text. Default: line."),
    ],
    end_token=Annotated[
        str | None, option("TOKEN", "Put this after each document: a token, or its id.")
    ],
    pack=Annotated[
        int | None, option("N", "Cut the joined tokens into records of this many.", min=1)
    ],
    seed=Annotated[int | None, option("N", "Shuffle. That takes a temporary copy beside OUT.")],
)
add(
    convert.arrays,
    "Convert NumPy arrays of one length: a record per row, and a key per array.",
    "Shuffling a compressed or Fortran-order array takes a temporary copy of it beside OUT.",
    examples=[
        "features.npy labels.npy data/train.h5",
        "mnist.npz data/train --keys x=x_train,y=y_train",
    ],
    src=Annotated[list[Path], _source(".npy files, a folder of them, or an .npz.", exists=True)],
    keys=Annotated[
        list[str] | None,
        option("NAME,KEY=NAME", "Write only these arrays, and rename those with a KEY."),
    ],
    as_bytes=Annotated[
        bool,
        option(
            "",
            f"In {titles(lambda format: format.conventions.as_bytes)}, store each row as one "
            "bytes value: smaller and faster for pixels.",
            "--as-bytes",
        ),
    ],
)
add(
    convert.dataset,
    "Copy a dataset to another format, compression or sharding, or shuffle it.",
    "Those come from OUT and the options, never from the source.",
    examples=["data/train data/train.h5", "old.tfrecord.gz new/train --shards 64 --seed 0"],
    src=Annotated[list[str], _source(f"{titles()}: a dataset's path, files, or a glob.")],
    seed=Annotated[int | None, option("N", "Shuffle. That may take a temporary copy beside OUT.")],
    drop=Annotated[list[str] | None, option("NAME,NAME", "Leave these fields out.")],
    fields=Fields,
    group=Group,
)
