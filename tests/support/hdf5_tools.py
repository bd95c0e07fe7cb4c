"""Files laid out as other tools lay them out, made with h5py alone.

Each function fills an open file, and returns what `rs.open` needs to read it and the keys then.
"""

import h5py
import numpy as np

ROWS = 50
_PHONY = "This is a netCDF dimension but not a netCDF variable."


def _attach(file, key, *scales):
    for axis, name in enumerate(scales):
        file[key].dims[axis].attach_scale(file[name])


def netcdf_without_coordinates(file):
    file.create_dataset("sample", (ROWS,), ">f4").make_scale(_PHONY)
    file["label"] = np.arange(ROWS)
    _attach(file, "label", "sample")
    return {}, ["label"]


def netcdf_with_coordinates(file):
    """`lat` happens to have the same length as `time`."""
    for name, length in (("time", ROWS), ("lat", ROWS), ("lon", 36)):
        file.create_dataset(name, data=np.arange(length)).make_scale(name)
    file["lon_2"] = np.arange(30.0)
    file["lon_2"].make_scale("unused")
    file["heat"] = np.ones((ROWS, ROWS, 36), "f4")
    _attach(file, "heat", "time", "lat", "lon")
    file.create_dataset("crs", (), "i4").attrs["name"] = "latitude_longitude"
    return {}, ["heat", "time"]


def netcdf_with_fill_values(file):
    file["x"] = np.ones((ROWS, 3))
    file.create_dataset("seldom", (ROWS,), "f4", chunks=(5,), fillvalue=9.97e36)[:7] = 1
    return {"fields": ["x"]}, ["x"]


def pandas_table(file):
    """Stores bools as bit fields, in a byte order that h5py cannot convert to its own type."""
    stored = h5py.h5t.create(h5py.h5t.COMPOUND, 9)
    stored.insert(b"index", 0, h5py.h5t.STD_I64LE)
    stored.insert(b"flags", 8, h5py.h5t.array_create(h5py.h5t.STD_B8BE, (1,)))
    table = h5py.h5d.create(file.create_group("df").id, b"table", stored, _space(ROWS))
    table.write(h5py.h5s.ALL, h5py.h5s.ALL, np.ones(9 * ROWS, "u1"), stored)
    file.create_group("df/_i_table").attrs["CLASS"] = np.bytes_("TINDEX")
    file.create_dataset("df/_i_table/index/bounds", (0, 127), "i8", maxshape=(None, 127))
    file.create_dataset("df/_i_table/index/sortedLR", (131201,), "i8", chunks=(1024,))[:ROWS] = 1
    return {}, ["df/table/index", "df/table/flags"]


def pytables_times(file):
    times = h5py.h5d.create(file.id, b"when", h5py.h5t.UNIX_D32LE, _space(ROWS))
    times.write(h5py.h5s.ALL, h5py.h5s.ALL, np.arange(ROWS, dtype="i4"), h5py.h5t.UNIX_D32LE)
    h5py.h5a.create(file.id, b"made", h5py.h5t.UNIX_D32LE, _space(1))
    file["y"] = np.arange(ROWS)
    return {"fields": ["y"]}, ["y"]


def matlab_cells(file):
    cells = [file.create_dataset(f"#refs#/{n}", data=np.ones((n + 1, 1))).ref for n in range(3)]
    file.create_dataset("cells", data=cells * 15, dtype=h5py.ref_dtype)
    file["images"] = np.ones((ROWS, 8))
    file.create_dataset("regions", data=[file["images"].regionref[:2]], dtype=h5py.regionref_dtype)
    file["images"].attrs["MATLAB_fields"] = np.array(
        [np.frombuffer(b"ab", "S1"), np.frombuffer(b"c", "S1")], h5py.vlen_dtype("S1")
    )
    return {"fields": ["images"]}, ["images"]


def keras_weights(file):
    file.attrs["layer_names"], file.attrs["config"] = ["dense", "norm"], h5py.Empty("f")
    file["dense/kernel"], file["dense/bias"] = np.ones((ROWS, 46)), np.ones(46)
    file["iterations"] = 7
    return {"fields": ["dense/kernel"]}, ["dense/kernel"]


def episodes(file):
    for number, steps in enumerate([ROWS, 47, 31]):
        file[f"data/demo_{number}/obs/image"] = np.ones((steps, 4, 4), "u1")
        file[f"data/demo_{number}/action"] = np.ones((steps, 2))
    return {"group": "data/demo_0"}, ["action", "obs/image"]


def sparse_and_vast(file):
    file["x"] = np.arange(ROWS)
    options = {"chunks": (1000, 100), "fillvalue": 0, "compression": "gzip"}
    file.create_dataset("counts", (10**7, 10**4), "i4", **options)[10**6, 5] = 1
    return {"fields": ["x"]}, ["x"]


def links_to_other_files(file):
    file["x"], file["gone"] = np.arange(ROWS), h5py.ExternalLink("missing.h5", "/")
    file.create_dataset("raw", (ROWS,), "u1", external="missing.bin")
    return {"fields": ["x"]}, ["x"]


def _space(rows):
    return h5py.h5s.create_simple((rows,))


TOOLS = [
    netcdf_without_coordinates,
    netcdf_with_coordinates,
    netcdf_with_fill_values,
    pandas_table,
    pytables_times,
    matlab_cells,
    keras_weights,
    episodes,
    sparse_and_vast,
    links_to_other_files,
]


def made_by(tool, path, **options):
    with h5py.File(path, "w", **options) as file:
        return tool(file)
