"""Builds Pascal VOC XML and the folders around it, and reads back what a converter made of them."""

from recstream import convert
from support import oracle
from support.folders import encoded, tree
from support.samples import photo

SIDES = ("xmin", "ymin", "xmax", "ymax")
HEIGHT, WIDTH = 16, 32
JPEG = encoded(photo(0, HEIGHT, WIDTH))
CAT = ("cat", 8, 2, 16, 12)
CAT_FRACTIONS = (0.25, 0.125, 0.5, 0.75)


def bndbox(*sides):
    tags = "".join(f"<{tag}>{side}</{tag}>" for tag, side in zip(SIDES, sides, strict=False))
    return f"<bndbox>{tags}</bndbox>"


def xml(*objects, size=(HEIGHT, WIDTH), filename="a.jpg"):
    """An object is its XML, or (name, xmin, ymin, xmax, ymax) and then any more XML."""
    text = f"<annotation>\n<filename>{filename}</filename>\n"
    if size:
        text += f"<size><width>{size[1]}</width><height>{size[0]}</height></size>\n"
    for one in objects:
        if not isinstance(one, str):
            one = f"<name>{one[0]}</name>{bndbox(*one[1:5])}{''.join(one[5:])}"
        text += f"<object>{one}</object>\n"
    return text + "</annotation>\n"


def files(root, contents):
    """Like `tree`, but also accepts text as a file's content."""
    return tree(root, {k: v.encode() if isinstance(v, str) else v for k, v in contents.items()})


def voc_root(root, annotations, image=JPEG):
    """Builds a VOC folder from {stem: XML}, with the same image for each stem."""
    files(root, {f"Annotations/{stem}.xml": text for stem, text in annotations.items()})
    return files(root, {f"JPEGImages/{stem}.jpg": image for stem in annotations})


def records(report):
    """Returns the records by file name, without "image/" in keys, and with a list of `boxes`."""
    found = {}
    for example in oracle.examples(report.files):
        record = {key.removeprefix("image/"): values for key, values in example.items()}
        sides = (record[f"object/bbox/{side}"] for side in SIDES)
        record["boxes"] = list(zip(*sides, strict=True))
        found[record["filename"][0].decode("utf-8", "surrogateescape")] = record
    assert len(found) == report.stats.records
    return found


def converted(converter, src, out, **options):
    """The report and the records."""
    report = getattr(convert, converter)(src, out, **{"if_exists": "overwrite", **options})
    return report, records(report)


def found(report):
    return [(finding.kind, finding.file) for finding in report.findings]
