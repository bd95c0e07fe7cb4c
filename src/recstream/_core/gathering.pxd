from recstream._core.values cimport Slot, Values


cdef Values gather_column(Slot slot, column)
