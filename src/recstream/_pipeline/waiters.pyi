# This module has only C functions; see waiters.pxd.
