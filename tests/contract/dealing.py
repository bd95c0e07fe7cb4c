"""Most steps of a run are alike in all formats, so a sweep deals them out among those.

With RECSTREAM_THOROUGH=1 each format has them all.
"""

import os

from recstream._formats import FORMATS

THOROUGH = bool(os.environ.get("RECSTREAM_THOROUGH"))
_HANDS = 4


def share(steps, format):
    turn = list(FORMATS).index(format)
    return list(steps) if THOROUGH else list(steps)[turn % _HANDS :: _HANDS]
