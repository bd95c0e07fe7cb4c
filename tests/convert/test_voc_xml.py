"""VOC XML as real tools save it, and malformed XML."""

import math
import time

import pytest

from recstream.convert._boxes.voc_xml import LARGEST, Malformed, Object, read_annotation
from support.voc import CAT, bndbox, xml

CLEAN = xml(("猫", 8, 2, 16, 12))
LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


def declaring(encoding, text=CLEAN):
    return f'<?xml version="1.0" encoding="{encoding}"?>\n{text}'


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "a.xml").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_annotation(tmp_path / "a.xml")

    return read


SAME = {
    "BOM and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": declaring("UTF-16").encode("utf-16"),
    "UTF-16 with no BOM": CLEAN.encode("utf-16-be"),
    "UTF-16 that declares UTF-8": declaring("utf-8").encode("utf-16"),
    "UTF-8 that declares UTF-16": declaring("utf-16").encode(),
    "a BOM that belies the declaration": declaring("gb2312").encode("utf-8-sig"),
    "GBK": declaring("GBK").encode("gbk"),
    "Shift JIS": declaring("Shift_JIS").encode("shift_jis"),
    "a character reference": declaring("windows-1252").encode("cp1252", "xmlcharrefreplace"),
    "a path in a code page": CLEAN.encode().replace(b"<size>", b"<path>D:\\\xcd\xbc</path><size>"),
    "a blank first line": "\n " + declaring("utf-8"),
    "padding": CLEAN + "\0\0",
    "capitals": CLEAN.upper().replace("A.JPG", "a.jpg"),
    "a namespace": CLEAN.replace("<annotation>", '<annotation xmlns="urn:x" verified="yes">'),
    "a plain doctype": "<!DOCTYPE annotation>" + CLEAN,
    "spaces, comments and CDATA": CLEAN.replace("猫", "\n  <![CDATA[猫]]><!-- x -->\n"),
    "a Windows path": CLEAN.replace("a.jpg", "C:\\My Photos\\a.jpg"),
    "only a path": CLEAN.replace("filename>", "path>").replace("a.jpg", "/home/me/a.jpg"),
    "decimals": xml(("猫", "8.0", "2e0", " 16 ", "12,0"), size=("16.0", "32.0")),
    "another order": (
        "<annotation><object><bndbox><ymax>12</ymax><xmax>16</xmax><ymin>2</ymin><xmin>8</xmin>"
        "</bndbox><name>猫</name></object><size><height>16</height><width>32</width></size>"
        "<filename>a.jpg</filename></annotation>"
    ),
    "parts": xml(
        f"<part><name>ear</name>{bndbox(1, 1, 2, 2)}</part><name>猫</name>{bndbox(*CAT[1:])}"
    ),
    "empty flags": xml(("猫", *CAT[1:], "<difficult/><truncated>Unspecified</truncated><pose/>")),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_it_reads_as_the_clean_file_does(read, content):
    assert read(content) == ("a.jpg", (16, 32), [Object("猫", (8, 2, 16, 12), 0, 0, "Unspecified")])


def test_names_that_look_the_same_are_one_class(read):
    assert read(xml(("cafe\u0301\xa0noir", *CAT[1:]))).objects[0].name == "caf\xe9 noir"


def test_flags_and_pose(read):
    more = "<difficult>True</difficult><truncated>1.0</truncated><pose>Left</pose>"
    assert read(xml((*CAT, more))).objects[0][2:5] == (1, 1, "Left")


@pytest.mark.parametrize("side", ["", "NaN", "ten", "1,234"])
def test_a_side_that_is_no_clear_number_is_nan(read, side):
    assert math.isnan(read(xml(("cat", side, 2, 16, 12))).objects[0].corners[0])


@pytest.mark.parametrize("size", [None, (0, 0), (16, 0), ("", ""), (-1, -1), ("inf", 3)])
def test_a_size_that_cannot_be_is_none(read, size):
    assert read(xml(CAT, size=size)).size is None


REFUSED = {
    "the file is empty": b"",
    "not well-formed XML: .* line 4": CLEAN[:-30],
    "not well-formed XML: .* line 2": CLEAN.replace("a.jpg", "a & b.jpg"),
    "not well-formed": b"\xff\xd8\xff\xe0 a JPEG",
    "starts with <annotations>": "<annotations><image/></annotations>",
    "unknown encoding 'native'": declaring("native"),
    "unknown encoding 'zlib'": declaring("zlib"),
    "save it as UTF-8": xml(("café", *CAT[1:])).encode("cp1252"),
    "<difficult> must be 0 or 1, not 'hard'": xml((*CAT, "<difficult>hard</difficult>")),
    "DOCTYPE": f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]>' + CLEAN.replace("猫", "&e9;"),
    "entities": '<!DOCTYPE a SYSTEM "a.dtd">' + CLEAN.replace("猫", "&outside;"),
}


@pytest.mark.parametrize(("cause", "content"), REFUSED.items(), ids=REFUSED)
def test_a_refusal_is_quick_and_names_its_cause(read, cause, content):
    start = time.process_time()
    with pytest.raises(Malformed, match=cause):
        read(content)
    assert time.process_time() - start < 1


def test_a_huge_file_is_not_read(tmp_path):
    with open(tmp_path / "a.xml", "wb") as file:
        file.truncate(100 * LARGEST)
    with pytest.raises(Malformed, match="800,000,000 bytes"):
        read_annotation(tmp_path / "a.xml")
