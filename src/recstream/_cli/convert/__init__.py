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


# On Python 3.10, typer 0.29 takes a bare `list[str]` here for a class, and no command starts.
def _existing_tables(sources: list[str] | None) -> list[str] | None:
    """Reports a missing source as a usage error, as the other converters do."""
    for source in sources or ():
        is_a_name = source != "-" and "://" not in source and not glob.has_magic(source)
        if is_a_name and not os.path.exists(source):
            raise typer.BadParameter(f"File {source!r} does not exist.")
    return sources


_ITS_IMAGES = folder_option("The folder or archive that contains the images named in SRC.")
_NORMALIZED = Annotated[
    bool,
    option(
        "", "Read coordinates as fractions of the image size, instead of pixels.", "--normalized"
    ),
]
_DETECTION_OUTPUT = (
    "The records have the keys of the TensorFlow Object Detection API. The command also writes "
    "label_map.pbtxt, and reports each box that it repairs."
)
_MASKS = Annotated[bool, option("", "Also write an instance mask for each box.", "--masks")]
_KEYPOINTS = Annotated[bool, option("", "Also write the keypoints of each box.", "--keypoints")]

add(
    convert.images,
    "Convert a folder of images for classification. Labels start at 0.",
    f"{titles(lambda format: format.conventions.shard_size)} output is split into 256MB shards "
    "if OUT has no file extension and no shard option is given.",
    examples=[
        "photos data/train",
        "photos data/val --on-error skip --if-exists resume",
        "photos data/train.h5 --size 224x224",
        "digits data/train --format idx --size 28x28",
    ],
    src=_folder("A folder, tar or zip that contains one subfolder per class, or only images."),
)
add(
    convert.imagenet,
    "Convert ImageNet as build_imagenet_data.py does. Labels start at 1.",
    "For this converter, the defaults are --image-format jpeg and --exif ignore.",
    "An OUT named train gets 1,024 shards, and one named validation gets 128, if there are at "
    "least that many images.",
    examples=[
        "train data/train --words words.txt --boxes bbox",
        "ILSVRC2012_img_train.tar data/train",
        "val.tar data/validation --ground-truth devkit",
    ],
    src=_folder(
        "A folder or tar that contains one folder or tar per synset. With --ground-truth, it "
        "contains only images."
    ),
    words=Annotated[
        Path | None,
        file_option(
            "A file with a synset and its words on each line. The words are stored in "
            "image/class/text. Default: store the synset there."
        ),
    ],
    boxes=Annotated[
        Path | None,
        folder_option("A folder of XML files with bounding boxes, each named after its image."),
    ],
)
add(
    convert.voc,
    "Convert Pascal VOC XML and its images for detection. Labels start at 1.",
    _DETECTION_OUTPUT,
    examples=[
        "VOCdevkit/VOC2012 data/train --split train",
        "xml data/train --images photos --labels classes.txt",
    ],
    src=_folder("A VOC folder that contains Annotations and JPEGImages, or a folder of XML files."),
    images=Annotated[
        Path | None,
        folder_option(
            "The folder that contains the images. Default: JPEGImages, or else search SRC."
        ),
    ],
    split=Annotated[
        str | None,
        option(
            "NAME",
            "Convert only the images listed in ImageSets/Main/NAME.txt, or in the file NAME. "
            "Default: all images.",
        ),
    ],
    normalized=_NORMALIZED,
)
add(
    convert.coco,
    "Convert COCO annotations for detection. Classes keep their category ids.",
    "The command also writes label_map.pbtxt. Masks, keypoints and captions are optional.",
    examples=[
        "instances_val2017.json data/val --images val2017",
        "val.json data/val --images val2017.zip --masks",
        "val.json people --images img --keep-classes person",
    ],
    src=_file("A COCO instances JSON file."),
    images=Annotated[Path, _ITS_IMAGES],
    masks=_MASKS,
    keypoints=_KEYPOINTS,
    captions=Annotated[
        Path | None, file_option("Also write the captions from this COCO captions file.")
    ],
    normalized=_NORMALIZED,
)
add(
    convert.yolo,
    "Convert YOLO boxes and polygons for detection. Labels start at 1.",
    _DETECTION_OUTPUT,
    examples=["data.yaml data/train --split train", "export.zip data/val --split val --masks"],
    src=_folder("The dataset's YAML file, or the folder or archive that contains it."),
    split=Annotated[
        str | None, option("train|val|test", "Convert only this split. Default: all splits.")
    ],
    masks=_MASKS,
    keypoints=_KEYPOINTS,
)
add(
    convert.segmentation,
    "Convert images and their class masks for semantic segmentation.",
    "The records have the keys that DeepLab reads. Masks keep their class indexes. Use --labels "
    "to name those indexes, starting at 0.",
    examples=["images data/train --mask-dir masks", "train data/train --mask-dir train"],
    src=_folder("The folder or archive that contains the images."),
    mask_dir=Annotated[
        Path,
        folder_option(
            "The folder or archive of masks, each named after its image. It may be the same as SRC."
        ),
    ],
    mask_suffix=Annotated[
        str | None,
        option(
            "TEXT",
            "The text that ends each mask's name before the extension, such as -gt in 1-gt.png. "
            "Default: _mask or nothing.",
        ),
    ],
    image_suffix=Annotated[
        str | None,
        option(
            "TEXT",
            "The text that ends each image's name before the extension, but is not in its "
            "mask's name, such as _leftImg8bit. Default: nothing.",
        ),
    ],
    split=Annotated[
        str | None,
        option(
            "NAME",
            "Convert only the images listed in ImageSets/Segmentation/NAME.txt, or in the file "
            "NAME. Default: all images.",
        ),
    ],
)
add(
    convert.pairs,
    "Convert files that share a base name, such as images and their captions.",
    "Files such as 1.jpg and 1.txt become one record, with a field for each file extension.",
    examples=["captioned data/train.tar", "speech data/train --fields wav,txt"],
    src=_folder("A folder, a tar or a zip, or a folder of tars."),
    fields=Annotated[
        list[str] | None,
        option(
            "SUFFIX,SUFFIX",
            "Write only the files with these extensions, and only the records that have all of "
            "them. Default: every extension.",
        ),
    ],
)
add(
    convert.table,
    "Convert a table of boxes, of files and labels, or of any other columns.",
    "A detection table has the columns filename, class, xmin, ymin, xmax and ymax, or a file "
    "column and Turi Create annotations. A classification table has only a file and a label. In "
    "any other table, each column becomes a key.",
    examples=[
        "boxes.csv data/train --images photos",
        "'parts/*.parquet' data/train.h5",
        "dogs.csv data/train --images img --column file=id",
        "mnist.csv data/train --format idx --pixels 28x28",
    ],
    src=Annotated[
        list[str],
        _source(
            "CSV, JSON, Parquet or Arrow files. Give paths, a glob, a URL, or - for stdin.",
            callback=_existing_tables,
        ),
    ],
    images=Annotated[Path | None, _ITS_IMAGES],
    column=Annotated[
        list[str] | None,
        option(
            "ROLE=NAME",
            "Use the column NAME for a ROLE: file, class or box. A box may be four columns joined "
            "by commas. Default: detected from the column names. In a table without images, "
            "class=NAME stores that column as class ids.",
        ),
    ],
    box_layout=Annotated[
        str | None,
        option(
            "|".join(LAYOUTS),
            "The meaning of a box's four numbers. Required unless the column names are those of "
            "corners, such as xmin.",
        ),
    ],
    normalized=_NORMALIZED,
    pixels=Annotated[
        Any, size_option("Read each row's numbered columns as the pixels of an image of this size.")
    ],
    drop=Annotated[list[str] | None, option("NAME,NAME", "Do not store these columns.")],
)
add(
    convert.text,
    "Tokenize text, with one record per document or packed to a fixed length.",
    "The token ids are stored in the field `tokens`. The tokenizer adds its own special tokens, "
    "and never truncates or pads. This command needs recstream's `text` extra.",
    examples=[
        "corpus data/train --tokenizer openai-community/gpt2",
        "'*.json.gz' train --tokenizer my.json --end-token 0",
        "books train.h5 --tokenizer my.json --pack 2048",
    ],
    has_images=False,
    src=Annotated[
        list[str],
        _source(
            "Plain text, JSON Lines or Parquet files, which may be compressed. Give paths, "
            "folders or globs.",
            callback=_existing_tables,
        ),
    ],
    tokenizer=Annotated[
        str,
        option(
            "NAME_OR_FILE",
            "A tokenizer's name on the Hugging Face Hub, or the path of a tokenizer.json.",
        ),
    ],
    field=Annotated[
        str | None, option("NAME", "The JSON key or the column that holds the text. Default: text.")
    ],
    document=Annotated[
        str | None,
        option(
            "line|paragraph|file",
            "What counts as one document in a plain text file. Default: line.",
        ),
    ],
    end_token=Annotated[
        str | None,
        option("TOKEN", "Append this token, or token id, to each document. Default: none."),
    ],
    pack=Annotated[
        int | None,
        option(
            "N",
            "Join all documents and split them into records of N tokens. Default: one record per "
            "document.",
            min=1,
        ),
    ],
    seed=Annotated[
        int | None,
        option(
            "N",
            "Shuffle with this seed, which needs a temporary copy next to OUT. Default: keep the "
            "source's order.",
        ),
    ],
)
add(
    convert.arrays,
    "Convert NumPy arrays of equal length, with a record per row and a key per array.",
    "Shuffling a compressed or Fortran-order array needs a temporary copy of it next to OUT.",
    examples=[
        "features.npy labels.npy data/train.h5",
        "mnist.npz data/train --keys x=x_train,y=y_train",
    ],
    has_images=False,
    src=Annotated[
        list[Path],
        _source("One or more .npy files, a folder of them, or an .npz file.", exists=True),
    ],
    keys=Annotated[
        list[str] | None,
        option(
            "NAME,KEY=NAME",
            "Write only these arrays. KEY=NAME stores the array NAME under KEY. Default: all "
            "arrays, under their own names.",
        ),
    ],
    as_bytes=Annotated[
        bool,
        option(
            "",
            f"In {titles(lambda format: format.conventions.as_bytes)}, store each row as one "
            "bytes value, which is smaller and faster for pixels.",
            "--as-bytes",
        ),
    ],
)
add(
    convert.dataset,
    "Copy a dataset to another format, compression or sharding, or shuffle it.",
    "The output's format, compression and sharding come from OUT and the options, never from the "
    "source.",
    examples=["data/train data/train.h5", "old.tfrecord.gz new/train --shards 64 --seed 0"],
    has_images=False,
    src=Annotated[list[str], _source(f"A {titles()} dataset. Give its path, its files or a glob.")],
    seed=Annotated[
        int | None,
        option(
            "N",
            "Shuffle with this seed, which may need a temporary copy next to OUT. Default: keep "
            "the source's order.",
        ),
    ],
    drop=Annotated[list[str] | None, option("NAME,NAME", "Leave these fields out of the copy.")],
    fields=Fields,
    group=Group,
)
