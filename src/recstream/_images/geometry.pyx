"""Computes an image's orientation and size. No other module computes these."""

cimport cython

Size = tuple  # height, width


@cython.final
cdef class Geometry:
    """The rotation and the scaling between a source image and the stored image."""

    @staticmethod
    cdef Geometry of(Header header, bint turn, Sides size, Py_ssize_t max_side):
        """`size` and `max_side` are 0 if those options are not set."""
        cdef Geometry geometry = Geometry.__new__(Geometry)
        geometry.orientation = header.orientation if turn else 1
        cdef Sides old = turned(Sides(header.height, header.width), geometry.orientation)
        cdef Py_ssize_t longest = max(old.height, old.width)
        if 0 < max_side < longest:
            size.height = max(1, (old.height * max_side + longest // 2) // longest)
            size.width = max(1, (old.width * max_side + longest // 2) // longest)
        geometry.before, geometry.after = old, size if size.height else old
        geometry.resized = geometry.after.height != old.height or geometry.after.width != old.width
        return geometry

    @property
    def upright(self):
        """The size in which annotations are given."""
        return self.before.height, self.before.width

    @property
    def stored(self):
        return self.after.height, self.after.width

    cdef Sides before_turning(self) noexcept:
        """Returns the stored size along the source's own axes."""
        return turned(self.after, self.orientation)


cpdef Py_ssize_t shrunk(Py_ssize_t side, int shrink) noexcept:
    """Returns the length of a side after a decoder has shrunk it by the factor `shrink`."""
    return (side - 1) // shrink + 1


cdef Sides turned(Sides size, int orientation) noexcept:
    return Sides(size.width, size.height) if orientation >= 5 else size
