"""Where an image's pixels go: the one place that computes sizes."""

from __future__ import annotations

from typing import NamedTuple

from recstream._images.picture import Header

Size = tuple[int, int]  # height, width


class Geometry(NamedTuple):
    """The turn and the stretch between a source and what is stored."""

    orientation: int  # the EXIF orientation to undo; 1 leaves the pixels as they lie
    upright: Size  # after turning, before resizing: the frame in which annotations are given
    stored: Size

    @classmethod
    def of(cls, header: Header, turn: bool, size: Size | None, max_side: int | None) -> Geometry:
        orientation = header.orientation if turn else 1
        upright = _turned((header.height, header.width), orientation)
        if size is None and max_side is not None and max(upright) > max_side:
            longest = max(upright)
            height, width = (
                max(1, (side * max_side + longest // 2) // longest) for side in upright
            )
            size = height, width
        return cls(orientation, upright, size or upright)

    @property
    def resized(self) -> bool:
        return self.stored != self.upright

    @property
    def before_turning(self) -> Size:
        """The stored size, along the source's own axes."""
        return _turned(self.stored, self.orientation)


def shrunk(size: Size, shrink: int) -> Size:
    """The size that a decoder yields when it shrinks by that factor."""
    return -(-size[0] // shrink), -(-size[1] // shrink)


def _turned(size: Size, orientation: int) -> Size:
    return (size[1], size[0]) if orientation >= 5 else size
