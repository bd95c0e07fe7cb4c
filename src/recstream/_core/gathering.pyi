# This module has only C functions; see packed.pxd.
