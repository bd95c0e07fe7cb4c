"""Every call that differs between systems. The compiled core's calls are in `_core/platform.h`.

`posix` documents what each name means, and `windows` documents only the differences. A function
that has the same name as one in `os` accepts the same arguments.
"""

import sys

if sys.platform == "win32":
    from recstream._platform.windows import *  # noqa: F403
else:
    from recstream._platform.posix import *  # noqa: F403
