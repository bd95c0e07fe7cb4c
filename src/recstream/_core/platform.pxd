from libc.stdint cimport int64_t


cdef extern from "platform.h" nogil:
    """
    #ifdef RECSTREAM_GUARD_PAGES
    /* ASan knows the bounds of heap memory only. fuzz/install.sh defines this macro, so that
     * each mapping is followed by poisoned bytes and an overrun of it is reported too. */
    #include <sanitizer/asan_interface.h>
    #define GUARD_SIZE 4096

    static inline void *map_guarded_pages(size_t size) {
        char *memory = map_pages(size + GUARD_SIZE);
        if (memory) __asan_poison_memory_region(memory + size, GUARD_SIZE);
        return memory;
    }

    static inline void unmap_guarded_pages(void *memory, size_t size) {
        __asan_unpoison_memory_region((char *)memory + size, GUARD_SIZE);
        unmap_pages(memory, size + GUARD_SIZE);
    }

    #define map_pages map_guarded_pages
    #define unmap_pages unmap_guarded_pages
    #endif
    """
    enum:
        MOST_VIEWS
    size_t MOST_AT_ONCE

    ctypedef struct View:
        void* data
        size_t size

    ctypedef struct FileStatus:
        int64_t size, seconds, nanoseconds
        bint is_regular, is_folder

    int64_t process_id()
    int64_t write_views(int descriptor, const View* views, int count, int64_t offset)
    int64_t sync_file(int descriptor)
    int quickly_open(const char* path)
    int64_t file_status(int descriptor, FileStatus* out)
    int64_t read_at(int descriptor, char* out, int64_t size, int64_t offset)
    void read_ahead(int descriptor, int64_t offset, int64_t size)
    void drop_cached(int descriptor, int64_t offset, int64_t size)
    void close_file(int descriptor)
    void* map_pages(size_t size)
    void unmap_pages(void* memory, size_t size)
    void drop_pages(void* memory, size_t size)


cdef extern from "platform.h":
    object raise_system_error(int code)
