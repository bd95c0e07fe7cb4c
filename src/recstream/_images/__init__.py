"""Codecs and pixel work, one image at a time. Nothing here knows of schemas or records.

A value becomes an `ImageInput` (`sources`), which opens as a `Picture` (`picture`, `formats`).
`store` compares its header with the `Options`, then keeps its bytes or decodes, transforms and
encodes.

Importing these modules loads no codec: Pillow, simplejpeg and isal are imported where they are
called. Every function that allocates by the pixel has a `*_cost` beside it, which bounds that
memory from the header alone.
"""
