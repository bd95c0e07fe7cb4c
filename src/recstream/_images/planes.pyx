"""Pixels in the form that the kernels accept."""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from libc.math cimport ceil
from libc.string cimport memcpy

from recstream._images.kernels cimport kernels

cnp.import_array()


@cython.final
cdef class Planes:
    """An array's pixels as one plane, or a JPEG's as a Y plane and optional Cb and Cr planes.

    A JPEG's planes are laid out first and allocated later, so that their `size` can be charged to
    the memory budget in between.
    """

    def __dealloc__(self):
        PyMem_RawFree(self.memory)

    @staticmethod
    cdef Planes of_size(Py_ssize_t height, Py_ssize_t width, bint colour, bint subsampled):
        """If `subsampled`, Cb and Cr have half the height and width."""
        cdef Planes planes = Planes.__new__(Planes)
        cdef double share = 0.5 if subsampled else 1
        planes.add(Extent(height, width), height, width, False)
        for _ in range(2 if colour else 0):
            planes.add(
                Extent(height * share, width * share),
                <Py_ssize_t>ceil(height * share),
                <Py_ssize_t>ceil(width * share),
                False,
            )
        return planes

    @staticmethod
    cdef Planes around(pixels):
        cdef cnp.ndarray array = <cnp.ndarray?>pixels
        if (
            cnp.PyArray_TYPE(array) != cnp.NPY_UINT8
            or array.ndim != 3
            or not cnp.PyArray_SIZE(array)
            or not cnp.PyArray_IS_C_CONTIGUOUS(array)
        ):
            raise ValueError("pixels must be C-contiguous uint8, with three axes")
        cdef Py_ssize_t height = array.shape[0], width = array.shape[1], channels = array.shape[2]
        cdef Planes planes = Planes.__new__(Planes)
        planes.items[0] = Plane(
            <uint8_t*>array.data, height, width, channels, width * channels, False
        )
        planes.extents[0], planes.count, planes.array = Extent(height, width), 1, array
        return planes

    cdef void add(self, Extent extent, Py_ssize_t rows, Py_ssize_t columns, bint wide) noexcept:
        """Lays out one more plane, with room for `rows` by `columns` samples."""
        cdef Py_ssize_t stride = columns << wide
        self.items[self.count] = Plane(
            NULL, <Py_ssize_t>ceil(extent.height), <Py_ssize_t>ceil(extent.width), 1, stride, wide
        )
        self.extents[self.count], self.starts[self.count] = extent, self.size
        self.count += 1
        self.size += rows * stride

    cdef int allocate(self) except -1:
        """Allocates from the thread's heap, which keeps the memory for reuse: see `Heaps`."""
        cdef int i
        self.memory = <uint8_t*>PyMem_RawMalloc(self.size)
        if self.memory == NULL:
            raise MemoryError(f"no memory for {self.size} bytes of pixels")
        for i in range(self.count):
            self.items[i].data = self.memory + self.starts[i]
        return 0

    cdef object pixels(self):
        """Returns a new grey or RGB array. The planes must be from `of_size`, and not subsampled.
        """
        array = new_pixels(self.items[0].height, self.items[0].width, self.count)
        cdef Planes out = Planes.around(array)
        with nogil:
            if self.count == 1:
                memcpy(out.items[0].data, self.memory, self.size)
            else:
                kernels().join_colours(self.items, out.items)
        return array


cdef object new_pixels(Py_ssize_t height, Py_ssize_t width, Py_ssize_t channels):
    cdef cnp.npy_intp[3] shape = [height, width, channels]
    return cnp.PyArray_EMPTY(3, shape, cnp.NPY_UINT8, False)
