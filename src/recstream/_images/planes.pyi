# This module has only C functions; see planes.pxd.
