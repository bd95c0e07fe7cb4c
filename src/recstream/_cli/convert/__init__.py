"""`recstream convert`: a command for each function of `recstream.convert`."""

import glob
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from recstream import convert
from recstream._cli.choosing import Fields, Group
from recstream._cli.convert.running import add, app
from recstream._cli.options import existing, file_option, folder_option, option, size_option
from recstream._fields.box_forms import LAYOUTS
from recstream._formats.resolving import titles

__all__ = ["app"]


def _source(help: str, **settings: Any) -> object:
    return typer.Argument(metavar="SRC", help=help, **settings)


def _file(help: str) -> object:
    return Annotated[Path, _source(help, callback=existing, dir_okay=False)]


def _folder(help: str) -> object:
    return Annotated[Path, _source(help, callback=existing)]


def _existing_tables(sources: list[str]) -> list[str]:
    """A mistyped name is bad usage, as for the other converters."""
    for source in sources:
        is_a_name = source != "-" and "://" not in source and not glob.has_magic(source)
        if is_a_name and not os.path.exists(source):
            raise typer.BadParameter(f"File {source!r} does not exist.")
    return sources


_ITS_IMAGES = folder_option("The folder of the images it names, or its archive.")
_NORMALIZED = Annotated[
    bool, option("", "Coordinates are fractions of the image, and not pixels.", "--normalized")
]
_MASKS = Annotated[bool, option("", "Also write each box's mask.", "--masks")]
_KEYPOINTS = Annotated[bool, option("", "Also write each box's keypoints.", "--keypoints")]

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
    src=_folder("A folder, tar or zip with a folder per class, or with only images."),
)
add(
    convert.imagenet,
    "Convert ImageNet as build_imagenet_data.py does. Labels count from 1.",
    "Here the defaults are --image-format jpeg and --exif ignore.",
    "An OUT named train gets 1,024 shards and validation 128, if there are that many images.",
    examples=[
        "train data/train --words words.txt --boxes bbox",
        "ILSVRC2012_img_train.tar data/train",
        "val.tar data/validation --ground-truth devkit",
    ],
    src=_folder("A folder or tar with a folder or tar per synset, or flat with --ground-truth."),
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
    normalized=_NORMALIZED,
)
add(
    convert.coco,
    "Convert COCO's boxes for detection. Classes keep their category ids.",
    "It also writes label_map.pbtxt and, if asked, masks, keypoints and captions.",
    examples=[
        "instances_val2017.json data/val --images val2017",
        "val.json data/val --images val2017.zip --masks",
        "val.json people --images img --keep-classes person",
    ],
    src=_file("An instances JSON file."),
    images=Annotated[Path, _ITS_IMAGES],
    masks=_MASKS,
    keypoints=_KEYPOINTS,
    captions=Annotated[Path | None, file_option("COCO's captions of the same images.")],
    normalized=_NORMALIZED,
)
add(
    convert.yolo,
    "Convert YOLO's boxes and polygons for detection. Labels count from 1.",
    "Writes the Object Detection API's keys and label_map.pbtxt, and reports each repaired box.",
    examples=["data.yaml data/train --split train", "export.zip data/val --split val --masks"],
    src=_folder("The dataset's YAML file, or the folder or archive that has it."),
    split=Annotated[str | None, option("train|val|test", "Only that split. Default: all.")],
    masks=_MASKS,
    keypoints=_KEYPOINTS,
)
add(
    convert.segmentation,
    "Convert images and their class masks for semantic segmentation.",
    "Writes DeepLab's keys. A mask keeps its indexes, which --labels may name from 0.",
    examples=["images data/train --mask-dir masks", "train data/train --mask-dir train"],
    src=_folder("The folder of the images, or its archive."),
    mask_dir=Annotated[
        Path, folder_option("The masks, each named after its image. It may be SRC.")
    ],
    mask_suffix=Annotated[
        str | None, option("TEXT", "How a mask's stem ends. Default: _mask, or as its image's.")
    ],
    image_suffix=Annotated[
        str | None, option("TEXT", "How an image's stem ends, unlike its mask's.")
    ],
    split=Annotated[
        str | None,
        option("NAME", "Only the images in ImageSets/Segmentation/NAME.txt, or in the file NAME."),
    ],
)
add(
    convert.pairs,
    "Convert files that share a stem, such as images and their captions.",
    "Each stem is a record, with a field for each suffix.",
    examples=["captioned data/train.tar", "speech data/train --fields wav,txt"],
    src=_folder("A folder, a tar or a zip, or a folder of tars."),
    fields=Annotated[
        list[str] | None, option("SUFFIX,SUFFIX", "Only these, and only stems that have them all.")
    ],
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
    normalized=_NORMALIZED,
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
    has_images=False,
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
    has_images=False,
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
    has_images=False,
    src=Annotated[list[str], _source(f"{titles()}: a dataset's path, files, or a glob.")],
    seed=Annotated[int | None, option("N", "Shuffle. That may take a temporary copy beside OUT.")],
    drop=Annotated[list[str] | None, option("NAME,NAME", "Leave these fields out.")],
    fields=Fields,
    group=Group,
)
