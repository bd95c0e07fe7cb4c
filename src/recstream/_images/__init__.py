"""The image work behind `rs.Image`.

A value becomes a source (`sources`), which opens as a `Picture` (`picture`, `formats`). `store`
compares its header with the declaration, then keeps its bytes or decodes, transforms and encodes.

Importing these modules loads no codec: Pillow, simplejpeg and isal are imported where they are
called. Every function that allocates by the pixel has a `*_cost` beside it, which bounds that
memory from the header alone.
"""
