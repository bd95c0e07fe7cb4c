from libc.stdint cimport int64_t


cdef extern from "platform.h" nogil:
    enum:
        MOST_VIEWS

    ctypedef struct View:
        void* data
        size_t size

    int64_t process_id()
    int64_t write_views(int descriptor, const View* views, int count, int64_t offset)
    int64_t sync_file(int descriptor)
    void* map_pages(size_t size)
    void unmap_pages(void* memory, size_t size)
    void drop_pages(void* memory, size_t size)


cdef extern from "platform.h":
    object raise_system_error(int code)
