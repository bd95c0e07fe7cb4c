"""Every call that differs between systems. Those of the compiled core are in `_core/platform.h`.

`posix` says what each name means, and `windows` only how it departs from that. A name that `os`
has too takes the same arguments.
"""

import sys

if sys.platform == "win32":
    from recstream._platform.windows import *  # noqa: F403
else:
    from recstream._platform.posix import *  # noqa: F403
