# This module has only C functions; see files.pxd.
