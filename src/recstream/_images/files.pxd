from recstream._images.job cimport Job


cdef bytes read_file(bytes path, Job job, bint is_image)
