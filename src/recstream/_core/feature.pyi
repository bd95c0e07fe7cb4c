# This module has only C functions; see feature.pxd.
