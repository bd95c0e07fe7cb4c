# This module has only C functions; see jpeg_tables.pxd.
