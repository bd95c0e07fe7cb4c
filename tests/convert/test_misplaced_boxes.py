"""Rotated boxes and boxes in fractions are never mistaken for upright boxes in pixels."""

import math

import numpy as np
import pytest

import recstream as rs
from support import coco
from support.folders import encoded
from support.samples import photo
from support.voc import converted, files, xml

pytestmark = pytest.mark.usefixtures("quick_syncs")

SIZE = 100, 200
ROTATED = "rotated boxes, stored as the upright box that encloses them"


@pytest.fixture
def run(src, out):
    """Converts one box on an image 200 wide. Returns the report, and the box in pixels."""
    files(src, {"a.jpg": encoded(photo(0, *SIZE))})

    def run(kind, corners, angle=0, **options):
        left, top, right, bottom = corners
        size = right - left, bottom - top
        cvat = f"<attribute><name>rotation</name><value>{angle}</value></attribute>"
        cvat = f"<attributes>{cvat}</attributes>"
        centred = (left + right) / 2, (top + bottom) / 2, *size, math.radians(angle)
        tags = "".join(
            f"<{k}>{v}</{k}>" for k, v in zip(["cx", "cy", "w", "h", "angle"], centred, strict=True)
        )
        content = coco.instances(
            images=[{"id": 1, "file_name": "a.jpg"}],
            annotations=[coco.box(1, bbox=[left, top, *size], attributes={"rotation": angle})],
        )
        coco.save(src / "a.json", content)
        one = (
            f"<name>cat</name><robndbox>{tags}</robndbox>"
            if kind == "ro"
            else ("cat", *corners, cvat)
        )
        row = ",".join(map(str, corners))
        files(
            src,
            {
                "a.xml": xml(one, size=SIZE),
                "a.csv": f"file,class,xmin,ymin,xmax,ymax\na.jpg,cat,{row}",
            },
        )
        source = src / {"coco": "a.json", "table": "a.csv"}.get(kind, "")
        report, records = converted(kind.replace("ro", "voc"), source, out, images=src, **options)
        return report, (np.array(records["a.jpg"]["boxes"]) * (200, 100, 200, 100)).ravel().tolist()

    return run


@pytest.mark.parametrize("kind", ["coco", "voc", "ro"])
@pytest.mark.parametrize("angle", [0, 90, -30, 200.5, 180])
def test_a_rotated_box_is_stored_as_the_one_that_encloses_it(run, kind, angle):
    report, box = run(kind, (70, 40, 130, 60), angle)
    corners = np.array([30 + 10j, 30 - 10j, -30 + 10j, -30 - 10j]) * np.exp(1j * np.radians(angle))
    x, y = corners.real + 100, corners.imag + 50
    assert box == pytest.approx([x.min(), y.min(), x.max(), y.max()], abs=1e-3)
    assert report.finding_counts == ({ROTATED: 1} if angle % 180 else {})


@pytest.mark.parametrize("kind", ["coco", "voc", "table"])
def test_fractions_need_the_option(run, kind):
    fractions = 0.1, 0.25, 0.5, 1.0
    with pytest.raises(rs.SourceError, match=r"within 2 pixels.*pass normalized=True"):
        run(kind, fractions)
    report, box = run(kind, fractions, normalized=True)
    assert box == pytest.approx([20, 25, 100, 100]) and not report.findings
    with pytest.raises(rs.SourceError, match="leave out normalized=True"):
        run(kind, (20, 25, 100, 100), normalized=True)


def test_fractions_are_rotated_as_their_pixels_are(run):
    assert run("coco", (0.35, 0.4, 0.65, 0.6), 90, normalized=True)[1] == pytest.approx(
        [90, 20, 110, 80]
    )


def test_five_numbers_or_an_angle_get_a_message_that_names_rotation(src, out):
    coco.photos(src, ["1.jpg", "2.jpg"])
    file = coco.save(
        src / "a.json", coco.instances(annotations=[coco.box(1, bbox=[9, 9, 4, 4, 1])])
    )
    with pytest.raises(rs.SourceError, match=r"five numbers.*may be a rotation"):
        converted("coco", file, out, images=src)
    files(src, {"a.csv": "file,class,bbox\n1.jpg,a,1 1 9 9\n2.jpg,a,9 9 4 4 30"})
    with pytest.raises(rs.RecordError, match=r"line 3.*five numbers.*may be a rotation"):
        converted("table", src / "a.csv", out, images=src, box_layout="xywh")
    files(src, {"a.csv": "file,class,bbox,Angle\n1.jpg,a,1 1 9 9,30"})
    with pytest.warns(RuntimeWarning, match="'Angle' is not used. If it rotates"):
        converted("table", src / "a.csv", out, images=src, box_layout="xywh")
