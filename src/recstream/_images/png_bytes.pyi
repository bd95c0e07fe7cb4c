# This module has only C functions; see png_bytes.pxd.
