"""Where an image's pixels go: the one place that computes sizes."""

cimport cython

Size = tuple  # height, width


@cython.final
cdef class Geometry:
    """The turn and the stretch between a source and what is stored."""

    @staticmethod
    cdef Geometry of(Header header, bint turn, tuple size, max_side):
        cdef Geometry geometry = Geometry.__new__(Geometry)
        geometry.orientation = header.orientation if turn else 1
        height, width = geometry.upright = turned((header.height, header.width), geometry.orientation)
        longest = max(height, width)
        if size is None and max_side is not None and longest > max_side:
            size = (
                max(1, (height * max_side + longest // 2) // longest),
                max(1, (width * max_side + longest // 2) // longest),
            )
        geometry.stored = size or geometry.upright
        geometry.resized = geometry.stored != geometry.upright
        return geometry

    cdef tuple before_turning(self):
        """The stored size, along the source's own axes."""
        return turned(self.stored, self.orientation)


def shrunk(size, shrink):
    """The size that a decoder yields when it shrinks by that factor."""
    return -(-size[0] // shrink), -(-size[1] // shrink)


cdef tuple turned(tuple size, int orientation):
    return (size[1], size[0]) if orientation >= 5 else size
