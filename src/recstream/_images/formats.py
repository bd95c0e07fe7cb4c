"""Identifies the format of an encoded image from its first bytes."""

from __future__ import annotations

import re

from recstream._failures import BadValue
from recstream._images.png_chunks import SIGNATURE
from recstream._problem import Unsupported
from recstream._wording import preview

PREFIX_SIZE = 132  # the number of bytes that `identify` needs

_SIGNATURES = {
    name: re.compile(pattern, re.DOTALL)
    for name, pattern in {
        "JPEG": rb"\xff\xd8\xff",
        "PNG": re.escape(SIGNATURE),
        "GIF": rb"GIF8[79]a",
        "WebP": rb"RIFF....WEBP",
        "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
        "TIFF": rb"II[*+]\0|MM\0[*+]",
        "PNM": rb"P[1-6]\s+[#\d]",
        "AVIF": rb"....ftyp(?:....){0,12}avi[fs]",
        "JPEG 2000": rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51",
    }.items()
}
_LACKING = {
    "HEIC": rb"....ftyp(hei|hev|mif|msf)",
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL \r\n\x87\n",
    "JPEG XR": rb"II\xbc\x01",
    "OpenEXR": rb"v/1\x01",
    "Radiance HDR": rb"#\?(RADIANCE|RGBE)",
    "QOI": rb"qoif",
    "Photoshop's PSD": rb"8BPS",
    "DDS": rb"DDS \x7c\0\0\0",
    "DICOM": rb".{128}DICM",
    "PAM": rb"P7\s",
    "PFM": rb"P[Ff]\s+\d",
}


def identify(data: bytes) -> str:
    """Returns the name of the format whose signature `data` starts with. Raises `BadValue`."""
    for name, signature in _SIGNATURES.items():
        if signature.match(data):
            return name
    if not data:
        raise BadValue("the image has 0 bytes; replace it or leave it out")
    for name, pattern in _LACKING.items():
        if re.match(pattern, data, re.DOTALL):
            raise BadValue(Unsupported(f"{name} cannot be read; convert it to JPEG or PNG first"))
    raise BadValue(
        f"not an image: it starts with {preview(data[:16])}; "
        f"give one of {', '.join(_SIGNATURES)}, or leave it out"
    )
