"""PNG: our own checker, decoder and encoder, against Pillow's."""

import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image as PIL

import recstream as rs
from recstream._failures import BadValue
from recstream._fields.image import Image
from recstream._images import png_encoder
from recstream._images.job import Job
from recstream._images.sources import open_encoded
from support.images import chunk, columns, decoded, deep_png, encoded, opened, png_start, store
from support.samples import photo, real

LINES = (b"\0" + bytes(range(8))) * 8
STREAM = zlib.compress(LINES)
# Rows that repeat after 1,600 bytes.
FAR_MATCHES = zlib.compress(b"".join(b"\0" + bytes(row) for row in photo(0, 4, 133)) * 2)
GREY, INDEXED = png_start(8, 8), png_start(8, 8, colour=3)
IDAT, TEXT, PLTE = chunk(b"IDAT", STREAM), chunk(b"tEXt", b"a\0b"), chunk(b"PLTE", bytes(24))
END = chunk(b"IEND")


def spoiled(data):
    return data[:-1] + bytes([data[-1] ^ 1])


def with_stream(*pieces):
    return GREY + b"".join(chunk(b"IDAT", piece) for piece in pieces) + END


# Each with the channels that TensorFlow's decoder yields.
KEPT = {
    "plain": (GREY + IDAT + END, 1),
    "bytes after the end": (GREY + IDAT + END + b"more", 1),
    "a bad checksum on text": (GREY + spoiled(TEXT) + IDAT + END, 1),
    "surplus rows": (with_stream(zlib.compress(LINES * 3)), 1),
    "bytes after the stream": (with_stream(STREAM + b"xx"), 1),
    "tiny chunks": (with_stream(b"", *(bytes([byte]) for byte in STREAM), b""), 1),
    "a colour key": (GREY + chunk(b"tRNS", b"\0\1") + IDAT + END, 1),
    "a palette": (INDEXED + PLTE + IDAT + END, 3),
    "a short palette": (INDEXED + chunk(b"PLTE", bytes(6)) + IDAT + END, 3),
    "a palette with alpha": (INDEXED + PLTE + chunk(b"tRNS", b"\0") + IDAT + END, 4),
    "too much alpha": (INDEXED + PLTE + chunk(b"tRNS", bytes(9)) + IDAT + END, 3),
    "alpha too late": (INDEXED + PLTE + IDAT + chunk(b"tRNS", b"\0") + END, 3),
}

REFUSED = {
    "no end": (GREY + IDAT, "cut short"),
    "no pixels": (GREY + END, "holds no image"),
    "a bad header checksum": (spoiled(GREY) + IDAT + END, "header is invalid"),
    "a bad depth": (png_start(8, 8, 3) + IDAT + END, "header is invalid"),
    "a bad data checksum": (GREY + spoiled(IDAT) + END, "fails its checksum"),
    "a bad end checksum": (GREY + IDAT + spoiled(END), "IEND chunk fails"),
    "a bad stream checksum": (with_stream(spoiled(STREAM)), "does not inflate"),
    "no stream checksum": (with_stream(STREAM[:-4]), "ends early"),
    "an impossible window": (with_stream(b"\x88\x1c" + STREAM[2:]), "does not inflate"),
    "matches beyond the window": (
        png_start(8, 399) + chunk(b"IDAT", b"\x08\x1d" + FAR_MATCHES[2:]) + END,
        "does not inflate",
    ),
    "an empty stream": (with_stream(b""), "ends early"),
    "too few rows": (with_stream(zlib.compress(LINES[:-1])), "ends early"),
    "an unknown filter": (with_stream(zlib.compress(LINES[:-9] + b"\5" * 9)), "unknown filter"),
    "interrupted data": (
        GREY + chunk(b"IDAT", STREAM[:9]) + TEXT + chunk(b"IDAT", STREAM[9:]) + END,
        "ends early",
    ),
    "an unknown vital chunk": (GREY + IDAT + chunk(b"ABCD") + END, "unexpected ABCD"),
    "a bad chunk name": (GREY + chunk(b"a1cd") + IDAT + END, "name is invalid"),
    "no palette": (INDEXED + IDAT + END, "palette is missing"),
    "two palettes": (INDEXED + PLTE + PLTE + IDAT + END, "palette is invalid"),
    "too many pixels": (png_start(1 << 20, 1 << 20) + IDAT + END, "over the limit"),
}


@pytest.mark.parametrize("name", KEPT)
def test_sound_files_are_stored_byte_for_byte(name):
    data, channels = KEPT[name]
    assert columns(Image(describe=True), data) == (data, 8, 8, channels, "PNG")


@pytest.mark.parametrize("name", REFUSED)
@pytest.mark.parametrize("format", ["png", "raw"])
def test_broken_files_are_refused(format, name):
    data, reason = REFUSED[name]
    with pytest.raises(BadValue, match=reason):
        store(Image(format), data)


def test_every_truncation_and_every_flipped_byte_is_refused():
    data = GREY + IDAT + END
    for at in range(len(data)):
        for broken in data[:at], spoiled(data[: at + 1]) + data[at + 1 :]:
            with pytest.raises(BadValue):
                store(Image(), broken)


def test_a_small_window_is_accepted_if_the_stream_keeps_to_it():
    deflater = zlib.compressobj(wbits=9)
    stream = deflater.compress(zlib.decompress(FAR_MATCHES)) + deflater.flush()
    data = png_start(8, 399) + chunk(b"IDAT", stream) + END
    assert store(Image(), data) == (data, [])


def test_a_header_check_reads_no_pixels():
    cut = encoded("PNG")[:500]
    assert store(Image(check="header"), cut) == (cut, [])


def test_pngsuite_is_kept_and_decodes_as_in_pillow():
    paths = sorted(real("pngsuite").glob("*.png"))
    assert len(paths) == 161
    for path in paths:
        data = path.read_bytes()
        assert store(Image(), path) == (data, [])
        ours, theirs = open_encoded(data).decode(Job(), 1, False), opened(data)
        if ours.dtype == np.uint16 and theirs.mode.startswith("I"):
            assert np.array_equal(ours[..., 0], theirs), path.name
        elif ours.dtype == np.uint16:  # Pillow keeps the high byte
            expected = np.asarray(theirs)[..., [0, 3] if ours.shape[2] == 2 else slice(None)]
            assert np.array_equal(ours[..., : expected.shape[2]] >> 8, expected), path.name
        else:
            ours, expected = store(Image("raw", mode="RGBA"), data)[0], decoded(data, "RGBA")
            # Pillow compares a colour key of under 8 bits with samples that it has scaled.
            channels = 3 if path.name == "tbbn0g04.png" else 4
            assert np.array_equal(ours[..., :channels], expected[..., :channels]), path.name


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("size", [(1, 1), (1, 37), (37, 1), (19, 33), (1100, 1000)])
def test_encoding_loses_nothing(size, channels):
    pixels = np.random.default_rng(0).integers(0, 256, (*size, channels), np.uint8)
    data, _ = store(Image("png"), pixels)
    opened(data).verify()
    assert np.array_equal(decoded(data).reshape(pixels.shape), pixels)
    assert np.array_equal(open_encoded(data).decode(Job(), 1, False), pixels)
    assert len(zlib.decompress(data[41:-16])) == pixels.size + size[0]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_16_bit_pixels_keep_their_depth(channels, order):
    pixels = np.random.default_rng(0).integers(0, 1 << 16, (19, 33, channels), np.uint16)
    data, changes = store(Image(), pixels.astype(order + "u2"))
    assert changes == []
    assert np.array_equal(open_encoded(data).decode(Job(), 1, False), pixels)
    assert np.array_equal(decoded(data), decoded(deep_png(pixels)))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_a_16_bit_file_keeps_its_depth_when_stored_or_resized(channels):
    pixels = np.full((8, 8, channels), (1234, 40_001, 7, 65_535)[:channels], np.uint16)
    data = deep_png(pixels)
    assert store(Image(), data) == (data, [])
    resized, changes = store(Image(size=(3, 5)), data)
    assert changes == ["resized"]
    assert np.array_equal(open_encoded(resized).decode(Job(), 1, False), pixels[:3, :5])


def test_lost_depth_is_scaled_and_counted():
    every_value = np.arange(1 << 16).reshape(256, 256)
    stored, changes = store(Image("raw"), deep_png(every_value[..., None]))
    assert changes == ["16 to 8 bits"]
    assert np.array_equal(stored, np.rint(every_value / 257))


def test_a_colour_key_becomes_alpha_or_is_counted():
    data = KEPT["a colour key"][0]
    stored, _ = store(Image("raw", mode="RGBA"), data)
    assert stored[0, :3].tolist() == [[0, 0, 0, 255], [1, 1, 1, 0], [2, 2, 2, 255]]
    assert store(Image("raw"), data)[1] == ["alpha dropped"]


@pytest.mark.parametrize(
    ("mode", "key", "shape"), [("L", 1, (4, 5)), ("RGB", (1, 1, 1), (4, 5, 3))]
)
def test_a_colour_key_decodes_to_the_declared_mode(tmp_path, mode, key, shape):
    PIL.fromarray(np.ones(shape, np.uint8)).save(tmp_path / "a.png", transparency=key)
    with rs.RecordWriter(tmp_path / "t", {"x": Image(mode=mode)}) as writer:
        writer.write({"x": tmp_path / "a.png"})
    assert rs.open(tmp_path / "t")[0]["x"] == (tmp_path / "a.png").read_bytes()
    assert np.array_equal(rs.open(tmp_path / "t", decode=True)[0]["x"], np.ones(shape))


def test_a_batch_does_not_stack_8_bits_with_16(tmp_path):
    with rs.RecordWriter(tmp_path / "t", {"x": Image(mode="L", size=(4, 4))}) as writer:
        writer.write_many({"x": np.ones((4, 4), dtype)} for dtype in (np.uint8, np.uint16))
    (batch,) = rs.open(tmp_path / "t", decode=True).batches(2)
    assert [image.dtype for image in batch["x"]] == [np.uint8, np.uint16]


def test_an_animation_is_kept_whole_or_counted():
    data = encoded("PNG", save_all=True, append_images=[PIL.fromarray(photo(1))])
    assert store(Image(), data) == (data, [])
    stored, changes = store(Image("raw"), data)
    assert changes == ["first frame kept"]
    assert np.array_equal(stored, photo())


def test_real_photos_are_within_a_tenth_of_zlib():
    for path in real("exif") / "Landscape_1.jpg", *sorted(real("bccd").glob("JPEGImages/*"))[:2]:
        pixels = decoded(path.read_bytes())
        assert len(store(Image("png"), pixels)[0]) < 1.1 * len(encoded("PNG", pixels))


def test_deflating_does_not_depend_on_the_thread():
    # Without history, ISA-L's output for about one of these in 4,000 depends on an address.
    starts = np.random.default_rng(0).integers(0, 256, (20_000, 12), np.uint8)
    inputs = [bytes(start) + bytes(start[2:]) + bytes(600) for start in starts]

    def deflate(data):
        deflater = png_encoder.Deflater()
        deflater.add(data, len(data))
        return b"".join(deflater.finish())

    def deflate_all():
        return list(map(deflate, inputs))

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(deflate_all).result() == deflate_all()


@pytest.mark.parametrize(
    "pixels",
    [
        photo()[::2],
        photo()[..., 0],
        photo().astype(">u2"),
        np.zeros((2, 2, 5), np.uint8),
        photo()[:0],
    ],
)
def test_the_encoder_refuses_arrays_that_it_would_misread(pixels):
    with pytest.raises(ValueError, match="pixels must be"):
        png_encoder.encode(pixels)
