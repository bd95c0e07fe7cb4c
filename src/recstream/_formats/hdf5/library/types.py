"""Maps HDF5 types to NumPy's."""

from __future__ import annotations

from typing import Any

import h5py
import numpy as np
from h5py import h5t

from recstream._formats.hdf5.protocol import ENDS_AT_NUL


def dtype_of(holder: Any) -> np.dtype[Any] | None:
    """Returns a dataset's or attribute's dtype, or None if h5py has none, as for a time."""
    try:
        dtype: np.dtype[Any] = holder.dtype
    except (TypeError, ValueError, KeyError):
        return None
    return dtype


def memory_type(stored: Any, dtype: np.dtype[Any]) -> Any:
    """Returns the type to read `stored` as, or None if the library cannot convert it.

    This is h5py's own choice, except that standard bit fields, such as the bools in a pandas table,
    stay as they are. For an array of big-endian ones, HDF5 1.14.2 finds a conversion that fails.
    """
    choice = _keeping_bits(stored, dtype)
    return None if h5t.find(stored, choice) is None else choice


def as_stored(stored: Any, dtype: np.dtype[Any]) -> np.dtype[Any] | None:
    """Returns `dtype` without h5py's metadata, or None if the stored bytes need conversion."""
    if dtype.hasobject or stored.get_size() != dtype.itemsize:
        return None
    if isinstance(stored, h5t.TypeArrayID) and dtype.subdtype:
        base = as_stored(stored.get_super(), dtype.subdtype[0])
        return None if base is None else np.dtype((base, dtype.shape))
    if isinstance(stored, h5t.TypeCompoundID) and dtype.names:
        members = list(enumerate(dtype.names))
        formats = [as_stored(stored.get_member_type(n), dtype[name]) for n, name in members]
        offsets = [stored.get_member_offset(n) for n, _ in members]
        if any(each is None for each in formats):
            return None
        layout: Any = {"names": dtype.names, "formats": formats, "offsets": offsets}
        bare: np.dtype[Any] = np.dtype(layout | {"itemsize": dtype.itemsize})
        return bare
    if isinstance(stored, h5t.TypeStringID) and stored.get_strpad() == h5t.STR_NULLTERM:
        return np.dtype(dtype.str, metadata={ENDS_AT_NUL: True})
    is_same = _is_whole_bits(stored) or stored == h5t.py_create(dtype, logical=True)
    return np.dtype(dtype.str) if is_same else None


def element_of(dataset: Any) -> np.dtype[Any] | None:
    """Returns the dtype of variable-length items that need no conversion. Text is "S1"."""
    stored = dataset.id.get_type()
    if isinstance(stored, h5t.TypeStringID) and stored.is_variable_str():
        return np.dtype("S1")
    if isinstance(stored, h5t.TypeVlenID):
        return as_stored(stored.get_super(), h5py.check_vlen_dtype(dataset.dtype))
    return None


def refers_elsewhere(stored: Any) -> bool:
    """Whether a value of that type has parts outside its own bytes."""
    if isinstance(stored, h5t.TypeCompoundID):
        members = map(stored.get_member_type, range(stored.get_nmembers()))
        return any(map(refers_elsewhere, members))
    if isinstance(stored, h5t.TypeArrayID):
        return refers_elsewhere(stored.get_super())
    if isinstance(stored, h5t.TypeStringID):
        return bool(stored.is_variable_str())
    return isinstance(stored, (h5t.TypeVlenID, h5t.TypeReferenceID))


def _keeping_bits(stored: Any, dtype: np.dtype[Any]) -> Any:
    if isinstance(stored, h5t.TypeArrayID) and dtype.subdtype:
        return h5t.array_create(_keeping_bits(stored.get_super(), dtype.subdtype[0]), dtype.shape)
    if isinstance(stored, h5t.TypeCompoundID) and dtype.names and dtype.fields:
        compound = h5t.create(h5t.COMPOUND, dtype.itemsize)
        for n, name in enumerate(dtype.names):
            member = _keeping_bits(stored.get_member_type(n), dtype[name])
            compound.insert(stored.get_member_name(n), dtype.fields[name][1], member)
        return compound
    return stored if _is_whole_bits(stored) else h5t.py_create(dtype)


def _is_whole_bits(stored: Any) -> bool:
    sizes = (8, 16, 32, 64) if isinstance(stored, h5t.TypeBitfieldID) else ()
    return any(stored == getattr(h5t, f"STD_B{n}{order}") for n in sizes for order in ("LE", "BE"))
