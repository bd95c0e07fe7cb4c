"""Codecs and pixel operations, one image at a time. This package knows no schemas or records.

A value becomes an `ImageInput` (see `sources`), which opens as a `Picture`. `store` compares the
picture's header with the `Options`. It then either keeps the bytes, or decodes, transforms and
encodes them.

The code for common images is compiled. `kernels` has the vector loops that the JPEG decoder, the
JPEG encoder and `resampling` use. Rarer images go through the Python modules, which call NumPy and
codec libraries.

Importing these modules loads no codec library: Pillow, simplejpeg and isal are imported where they
are called. Every function whose memory grows with the pixel count has a matching `*_cost` function,
which bounds that memory from the header alone. Otherwise the function documents that it charges the
memory budget as it runs.
"""
