# This module has only C functions; see store.pxd.
