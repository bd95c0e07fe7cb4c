"""The undocumented behaviour of Pillow and simplejpeg that the image code relies on."""

import io
from pathlib import Path

import pytest
import simplejpeg
from PIL import Image as PIL
from PIL import features

import recstream as rs
from recstream._failures import BadValue
from recstream._images import libjpeg
from support.images import encoded, store


def test_simplejpeg_still_has_the_words_that_we_look_for():
    package = Path(simplejpeg.__file__).parent
    binary = b"".join(path.read_bytes() for path in package.glob("_jpeg.*"))
    if b"Bogus marker length" not in binary or b"given colorspace" not in binary:
        pytest.skip("this build links libjpeg from elsewhere, or compresses its own strings")
    for words in (*libjpeg._HARMLESS, *libjpeg._OUT_OF_MEMORY):
        assert words.encode() in binary


def test_pillow_running_out_of_memory_is_a_memory_error(monkeypatch):
    class Starved:
        pulls_fd = False

        def decode(self, data):
            return -1, -9

        def __getattr__(self, name):
            return lambda *arguments: None

    files = encoded("BMP"), encoded("TIFF", compression="tiff_lzw")
    monkeypatch.setattr(PIL, "_getdecoder", lambda *arguments: Starved())
    for data in files:
        with pytest.raises(MemoryError):
            store(rs.Image(), data)


def test_pillow_still_sizes_its_reads_by_decodermaxblock():
    assert PIL.open(io.BytesIO(encoded("BMP"))).decodermaxblock > 0


@pytest.mark.parametrize("known", [True, False])
def test_a_pillow_without_a_format_says_so(known, monkeypatch):
    def check(name):
        if not known:
            raise ValueError(f"Unknown module {name}")
        return False

    data = encoded("WEBP")
    monkeypatch.setattr(features, "check_module", check)
    with pytest.raises(BadValue, match="this Pillow cannot read WebP"):
        store(rs.Image(), data)
