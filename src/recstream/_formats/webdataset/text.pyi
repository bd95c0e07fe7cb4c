# This module has only C functions; see text.pxd.
