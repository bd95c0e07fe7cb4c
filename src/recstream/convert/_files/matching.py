"""Matches the names in lists and annotations to file names."""

from __future__ import annotations

import re
import unicodedata

# The suffix only shows that a file is meant to be an image; the content determines its format.
# Formats that may have no decoder are listed too, so that such files are rejected by name instead
# of being ignored.
IMAGE_SUFFIX = (
    r"\.(?:jpe?g|jpe|jfif|mpo|a?png|gif|bmp|webp|tiff?|p[bgpn]m|tga|jp2|j2k|avif|hei[cf]|jxl)"
)
_SUFFIXES = re.compile(rf"(?:{IMAGE_SUFFIX}(?:\.xml|\.txt)?|\.xml|\.txt)\Z", re.IGNORECASE)


def file_key(name: str | bytes, *, suffix: bool = True, case: bool = False) -> str:
    """Returns a key that ignores the kind of slash and the Unicode encoding of accents.

    With `suffix=False`, an image and the files named after it have the same key. With `case=True`,
    names that differ only in letter case have different keys.
    """
    # Lists and annotations are UTF-8, whatever encoding the locale uses for file names.
    text = name if isinstance(name, str) else name.decode("utf-8", "surrogateescape")
    text = unicodedata.normalize("NFC", text if suffix else _SUFFIXES.sub("", text))
    return (text if case else text.casefold()).replace("\\", "/")
