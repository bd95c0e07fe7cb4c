# This module has only C functions; see jpeg_decoder.pxd.
