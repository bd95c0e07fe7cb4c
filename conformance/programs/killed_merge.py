"""Usage: killed_merge.py PATH RENAMES. Merges PATH, and is killed after RENAMES renames."""

import itertools
import os
import signal
import sys

import recstream as rs
from recstream import _platform

renames, replace = itertools.count(), _platform.replace


def replace_or_die(source, target):
    if next(renames) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
    replace(source, target)


_platform.replace = replace_or_die
rs.merge(sys.argv[1])
