"""Codecs and pixel work, one image at a time. Nothing here knows of schemas or records.

A value becomes an `ImageInput` (`sources`), which opens as a `Picture`. `store` compares its header
with the `Options`, then keeps its bytes or decodes, transforms and encodes.

What common images need is compiled: `kernels` has the vector loops, under a JPEG decoder, a JPEG
encoder and `resampling`. Rare images take the modules in Python, which call NumPy and libraries.

Importing these modules loads no library of codecs: Pillow, simplejpeg and isal are imported where
they are called. Every function that allocates by the pixel has a `*_cost` beside it, which bounds
that memory from the header alone, or says that it pays for more as it goes.
"""
