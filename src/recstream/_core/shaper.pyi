# This module has only C functions; see shaper.pxd.
