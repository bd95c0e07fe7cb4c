from recstream._images.job cimport Job


cdef bytes read_file(path, Job job)
