"""Most steps of a run are the same in all formats, so a sweep divides them among the formats.

With RECSTREAM_THOROUGH=1 every format runs every step.
"""

import os

from recstream._formats import FORMATS

THOROUGH = bool(os.environ.get("RECSTREAM_THOROUGH"))
_HANDS = 4


def share(steps, format):
    turn = list(FORMATS).index(format)
    return list(steps) if THOROUGH else list(steps)[turn % _HANDS :: _HANDS]
