# This module has only C functions; see resampling.pxd.
