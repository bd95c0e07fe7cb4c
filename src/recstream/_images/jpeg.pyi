# This module has only C functions; see jpeg.pxd.
