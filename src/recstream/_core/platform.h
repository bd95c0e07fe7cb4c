/* The core's calls that differ between systems. The Python code's are in `recstream._platform`.
 *
 * Only `raise_system_error` needs the GIL. */
#ifndef RECSTREAM_PLATFORM_H
#define RECSTREAM_PLATFORM_H

#include <Python.h>
#include <stdint.h>

#define MOST_VIEWS 2
/* A write of 2 GiB or more fails on macOS, whereas Linux does a short write. */
#define MOST_AT_ONCE ((size_t)1 << 30)

typedef struct {
    void *data;
    size_t size;
} View;

typedef struct {
    int64_t size;
    int64_t seconds, nanoseconds; /* the modification time, since 1970 */
    int is_regular, is_folder;
} FileStatus;

#ifndef _WIN32

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define HUGE_PAGE ((size_t)2 << 20)

static inline int64_t process_id(void) { return getpid(); }

/* Returns the number of bytes written, which may be short, or a negated error code. */
static inline int64_t write_views(int descriptor, const View *views, int count, int64_t offset) {
    struct iovec vectors[MOST_VIEWS];
    size_t room = MOST_AT_ONCE;
    for (int i = 0; i < count; i++) {
        vectors[i] = (struct iovec){views[i].data, views[i].size < room ? views[i].size : room};
        room -= vectors[i].iov_len;
    }
    for (;;) {
        const ssize_t written = pwritev(descriptor, vectors, count, offset);
        if (written >= 0) return written;
        if (errno != EINTR) return -errno;
    }
}

/* Returns 0, or a negated error code. */
static inline int64_t sync_file(int descriptor) {
    while (fsync(descriptor) != 0) {
        if (errno != EINTR) return -errno;
    }
    return 0;
}

/* Returns a descriptor, or -1. The caller then tries `_platform.open`, which reports the error. */
static inline int quickly_open(const char *path) {
    return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/* Returns 0, or a negated error code. */
static inline int64_t file_status(int descriptor, FileStatus *out) {
    struct stat status;
    while (fstat(descriptor, &status) != 0) {
        if (errno != EINTR) return -errno;
    }
#ifdef __APPLE__
    const struct timespec changed = status.st_mtimespec;
#else
    const struct timespec changed = status.st_mtim;
#endif
    *out = (FileStatus){status.st_size, changed.tv_sec, changed.tv_nsec, S_ISREG(status.st_mode),
                        S_ISDIR(status.st_mode)};
    return 0;
}

/* Returns the number of bytes read, which is short only at the end of the file, or a negated error
 * code. `size` must be under 2 GiB. */
static inline int64_t read_at(int descriptor, char *out, int64_t size, int64_t offset) {
    int64_t total = 0;
    while (total < size) {
        const ssize_t count = pread(descriptor, out + total, size - total, offset + total);
        if (count == 0) break;
        if (count < 0 && errno != EINTR) return -errno;
        if (count > 0) total += count;
    }
    return total;
}

/* Asks the system to start fetching a range of the file, if it accepts such advice. */
static inline void read_ahead(int descriptor, int64_t offset, int64_t size) {
#ifdef POSIX_FADV_WILLNEED
    posix_fadvise(descriptor, offset, size, POSIX_FADV_WILLNEED);
#endif
}

/* Drops a range from the page cache, so that a large file does not evict all other files. */
static inline void drop_cached(int descriptor, int64_t offset, int64_t size) {
#ifdef POSIX_FADV_DONTNEED
    posix_fadvise(descriptor, offset, size, POSIX_FADV_DONTNEED);
#endif
}

/* Ignores errors, so use it only for a file that was not written to. */
static inline void close_file(int descriptor) { close(descriptor); }

static inline PyObject *raise_system_error(int code) {
    errno = code;
    return PyErr_SetFromErrno(PyExc_OSError);
}

static inline size_t whole_huge_pages(size_t size) {
    return (size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
}

/* Returns memory outside any heap, or NULL. Huge pages make direct writes a fifth faster. */
static inline void *map_pages(size_t size) {
    const size_t span = whole_huge_pages(size);
    char *mapped =
        mmap(NULL, span + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (mapped == MAP_FAILED) return NULL;
    const size_t lead = whole_huge_pages((uintptr_t)mapped) - (uintptr_t)mapped;
    if (lead) munmap(mapped, lead);
    munmap(mapped + lead + span, HUGE_PAGE - lead);
#ifdef MADV_HUGEPAGE
    madvise(mapped + lead, size, MADV_HUGEPAGE);
#endif
    return mapped + lead;
}

static inline void unmap_pages(void *memory, size_t size) {
    munmap(memory, whole_huge_pages(size));
}

#else

#define WIN32_LEAN_AND_MEAN
#include <io.h>
#include <windows.h>

static inline int64_t process_id(void) { return GetCurrentProcessId(); }

static inline int64_t write_views(int descriptor, const View *views, int count, int64_t offset) {
    const HANDLE file = (HANDLE)_get_osfhandle(descriptor);
    int64_t total = 0;
    for (int i = 0; i < count; i++) {
        OVERLAPPED place = {0};
        DWORD written, size = (DWORD)(views[i].size < MOST_AT_ONCE ? views[i].size : MOST_AT_ONCE);
        place.Offset = (DWORD)(offset + total);
        place.OffsetHigh = (DWORD)((offset + total) >> 32);
        if (!WriteFile(file, views[i].data, size, &written, &place)) return -(int64_t)GetLastError();
        total += written;
        if (written < views[i].size) break;
    }
    return total;
}

static inline int64_t sync_file(int descriptor) {
    return FlushFileBuffers((HANDLE)_get_osfhandle(descriptor)) ? 0 : -(int64_t)GetLastError();
}

static inline int quickly_open(const char *path) { return -1; }

static inline int64_t file_status(int descriptor, FileStatus *out) {
    const HANDLE file = (HANDLE)_get_osfhandle(descriptor);
    BY_HANDLE_FILE_INFORMATION status;
    *out = (FileStatus){0};
    if (GetFileType(file) != FILE_TYPE_DISK) return 0;
    if (!GetFileInformationByHandle(file, &status)) return -(int64_t)GetLastError();
    const FILETIME changed = status.ftLastWriteTime; /* in 100 ns, since 1601 */
    const int64_t ticks = (int64_t)changed.dwHighDateTime << 32 | changed.dwLowDateTime;
    const int is_folder = (status.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
    *out = (FileStatus){(int64_t)status.nFileSizeHigh << 32 | status.nFileSizeLow,
                        ticks / 10000000 - 11644473600, ticks % 10000000 * 100, !is_folder,
                        is_folder};
    return 0;
}

static inline int64_t read_at(int descriptor, char *out, int64_t size, int64_t offset) {
    const HANDLE file = (HANDLE)_get_osfhandle(descriptor);
    int64_t total = 0;
    for (DWORD count = 1; total < size && count; total += count) {
        OVERLAPPED place = {0};
        place.Offset = (DWORD)(offset + total);
        place.OffsetHigh = (DWORD)((offset + total) >> 32);
        if (!ReadFile(file, out + total, (DWORD)(size - total), &count, &place)) {
            return GetLastError() == ERROR_HANDLE_EOF ? total : -(int64_t)GetLastError();
        }
    }
    return total;
}

static inline void read_ahead(int descriptor, int64_t offset, int64_t size) {}

static inline void drop_cached(int descriptor, int64_t offset, int64_t size) {}

static inline void close_file(int descriptor) { _close(descriptor); }

static inline PyObject *raise_system_error(int code) { return PyErr_SetFromWindowsErr(code); }

static inline void *map_pages(size_t size) {
    return VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

static inline void unmap_pages(void *memory, size_t size) { VirtualFree(memory, 0, MEM_RELEASE); }

#endif

/* Returns the whole pages of an allocation to the system, since glibc's `free` may keep them. */
static inline void drop_pages(void *memory, size_t size) {
#ifdef __GLIBC__
    const uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    const uintptr_t start = ((uintptr_t)memory + page - 1) / page * page;
    const uintptr_t end = ((uintptr_t)memory + size) / page * page;
    if (start < end) madvise((void *)start, end - start, MADV_DONTNEED);
#endif
}

#endif
