"""How a name that a list or an annotation gives is matched with a file's."""

from __future__ import annotations

import re
import unicodedata

# The suffix says only that a file is meant as an image; its content says which kind. Kinds that
# may have no decoder are here too, so that they are rejected by name and not passed over.
IMAGE_SUFFIX = (
    r"\.(?:jpe?g|jpe|jfif|mpo|a?png|gif|bmp|webp|tiff?|p[bgpn]m|tga|jp2|j2k|avif|hei[cf]|jxl)"
)
_SUFFIXES = re.compile(rf"(?:{IMAGE_SUFFIX}(?:\.xml|\.txt)?|\.xml|\.txt)\Z", re.IGNORECASE)


def file_key(name: str | bytes, *, suffix: bool = True, case: bool = False) -> str:
    """The same for each spelling of a name: with either slash, and with accents as any system
    writes them.

    Without `suffix`, it is the same for an image and for the files that are named after it.
    Where names that differ only in letter case are all there, `case` tells them apart.
    """
    # Lists and annotations are UTF-8, whatever the locale says of file names.
    text = name if isinstance(name, str) else name.decode("utf-8", "surrogateescape")
    text = unicodedata.normalize("NFC", text if suffix else _SUFFIXES.sub("", text))
    return (text if case else text.casefold()).replace("\\", "/")
