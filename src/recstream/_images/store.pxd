from recstream._images.job cimport Job
from recstream._images.picture cimport Picture
from recstream._images.target cimport Target


cdef store(Picture picture, Target target, Job job)
