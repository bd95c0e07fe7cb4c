# This module has only C functions; see gathering.pxd.
