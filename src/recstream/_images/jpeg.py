"""Checking, decoding and encoding JPEG.

simplejpeg does the work, in strict mode: its lenient mode also hides fatal errors. The few sound
files that strict mode refuses go to Pillow.
"""

from __future__ import annotations

from recstream._images import jpeg_markers, pillow
from recstream._images.geometry import shrunk
from recstream._images.picture import Header, Picture, Pixels, Storable, damaged
from recstream._images.transform import cmyk_to_rgb

# simplejpeg's errors differ only in their text, which is libjpeg's or its own.
# These are of files whose pixels are whole, and which TensorFlow decodes.
_HARMLESS = (
    "extraneous bytes before marker",
    "Could not determine subsampling",
    "Inconsistent progression sequence",
    "Unknown Adobe color transform",
)
_OUT_OF_MEMORY = ("Insufficient memory", "Memory allocation failure", "could not create JPEG")
_TABLES_COST = 64 << 10
_COLUMN_COST = 160  # a few rows of blocks, per pixel of width


def open_jpeg(data: bytes) -> Picture:
    """Reads the header. Raises `BadValue`."""
    frame = jpeg_markers.read_frame(data)
    if frame.lossless:
        # TensorFlow cannot decode it, so it counts as another format. It must never reach
        # simplejpeg, which overruns its buffer when it is asked to scale one.
        return pillow.Foreign(jpeg_markers.tidy(data), "lossless JPEG", frame.orientation)
    return Jpeg(data, frame)


class Jpeg(Storable):
    """An 8-bit lossy JPEG."""

    def __init__(self, data: bytes, frame: jpeg_markers.Frame) -> None:
        self.data = data
        self._frame = frame
        self._cmyk = frame.components == 4
        self.portable = not self._cmyk
        self.header = Header(
            "JPEG",
            frame.height,
            frame.width,
            min(frame.components, 3),
            orientation=frame.orientation,
            losses=("CMYK to RGB",) if self._cmyk else (),
        )

    def verify(self) -> None:
        # Every coefficient is still read, but little is computed from them.
        self.decode(8, grey=True)

    def verify_cost(self) -> int:
        return self.decode_cost(8)

    def shrink_for(self, height: int, width: int) -> int:
        # The last halving is left to the resampling filter, which aliases less than the DCT.
        spare = min(self._frame.height // height, self._frame.width // width) // 2
        return next(shrink for shrink in (8, 4, 2, 1) if shrink <= max(spare, 1))

    def decode(self, shrink: int = 1, grey: bool = False) -> Pixels:
        space = "CMYK" if self._cmyk else "GRAY" if grey or self.header.channels == 1 else "RGB"
        try:
            pixels = self._decode_strictly(self.data, space, shrink)
        except ValueError:
            pixels = self._decode_quirky(space, shrink)
        if self._cmyk:
            return cmyk_to_rgb(pixels if self._frame.adobe else ~pixels)
        return pixels

    def decode_cost(self, shrink: int = 1) -> int:
        frame = self._frame
        height, width = shrunk((frame.height, frame.width), shrink)
        # Whether a file is quirky shows only while decoding, so this covers that path: a tidy
        # copy of the data, Pillow's image, and its export in pieces and then whole.
        cost = 2 * len(self.data) + height * width * (1 + 3 * frame.components + self._cmyk)
        if frame.multiscan:
            cost += (frame.height + 32) * (frame.width + 32) * frame.components * 2
        return cost + frame.width * _COLUMN_COST + _TABLES_COST

    def _decode_strictly(self, data: bytes, space: str, shrink: int) -> Pixels:
        import simplejpeg

        height, width = shrunk((self._frame.height, self._frame.width), shrink)
        if shrink == 1:  # a stated size would let a tiny image be scaled to its own size
            height = width = 0
        try:
            pixels: Pixels = simplejpeg.decode_jpeg(data, space, min_height=height, min_width=width)
        except (ValueError, RuntimeError) as error:
            _raise_if_out_of_memory(error)
            raise
        return pixels

    def _decode_quirky(self, space: str, shrink: int) -> Pixels:
        data = jpeg_markers.tidy(self.data)
        try:
            return self._decode_strictly(data, space, shrink)
        except ValueError as error:
            complaint = str(error).rpartition("(): ")[2].removeprefix("Corrupt JPEG data: ")
            if not any(words in complaint for words in _HARMLESS):
                raise damaged("JPEG", complaint) from error
        return pillow.decode_jpeg(data, shrink)


def encode(pixels: Pixels, quality: int) -> bytes:
    """A baseline JPEG of C-contiguous 8-bit grey or RGB pixels, with 4:2:0 chroma.

    Below quality 96 TurboJPEG takes its faster DCT whatever `fastdct` says, at about 0.1 dB.
    """
    import simplejpeg

    space, subsampling = ("GRAY", "Gray") if pixels.shape[2] == 1 else ("RGB", "420")
    try:
        data: bytes = simplejpeg.encode_jpeg(pixels, quality, space, subsampling, fastdct=False)
    except (ValueError, RuntimeError) as error:
        _raise_if_out_of_memory(error)
        raise
    return data


def encode_cost(height: int, width: int) -> int:
    """Noise takes two bytes a pixel, in a buffer that grows by doubling and is then copied."""
    return (height + 16) * (width + 16) * 6 + width * _COLUMN_COST + _TABLES_COST


def _raise_if_out_of_memory(error: Exception) -> None:
    if any(words in str(error) for words in _OUT_OF_MEMORY):
        raise MemoryError(str(error)) from error
