"""Watches and breaks the system calls of `recstream._io.local`."""

import errno
import os
from concurrent.futures import Future
from functools import partial

from recstream import _platform
from recstream._io import local

LOOKS = ("open", "listdir", "stat", "read")
CALLS = (*LOOKS, "pwritev", "ftruncate", "fsync", "replace", "unlink", "mkdir", "rmdir")


class Faults:
    """Calls `before(call, name)` ahead of each system call, and lists them in `log`."""

    def __init__(self, monkeypatch):
        self.log = []
        self.before = lambda call, name: None
        self._paths = {}
        monkeypatch.setattr(local, "os", self)
        monkeypatch.setattr(local, "_platform", self)
        monkeypatch.setattr(local, "Write", partial(self._behind, "pwritev"))
        monkeypatch.setattr(local, "Sync", partial(self._behind, "fsync"))
        monkeypatch.setattr(local, "open", self._read, raising=False)

    def _read(self, path, *arguments, opener, **options):
        self.log.append(("read", os.path.basename(path)))
        self.before(*self.log[-1])
        return open(path, *arguments, opener=_platform.open, **options)

    def _behind(self, call, *arguments):
        """Makes a background call at once, to keep calls in order. `result` raises any error."""
        outcome = Future()
        try:
            outcome.set_result(getattr(self, call)(*arguments))
        except OSError as error:
            outcome.set_exception(error)
        return outcome

    def __getattr__(self, call):
        real = getattr(_platform if hasattr(_platform, call) else os, call)
        if call not in CALLS:
            return real

        def watched(target, *arguments):
            path = arguments[0] if call == "replace" else self._paths.get(target, target)
            self.log.append((call, os.path.basename(path)))
            self.before(*self.log[-1])
            result = self.perform(call, real, target, *arguments)
            if call == "open":
                self._paths[result] = target
            if call == "replace":
                moved = [number for number, name in self._paths.items() if name == target]
                self._paths.update(dict.fromkeys(moved, path))
            return result

        return watched

    def perform(self, call, real, *arguments):
        return real(*arguments)

    def fail(self, call, name, code=errno.ENOSPC):
        """From now on, `call` fails on the file `name`."""

        def before(*seen):
            if seen == (call, name):
                raise OSError(code, os.strerror(code))

        self.before = before

    def fail_at(self, number, once):
        """Fails call `number`, counted from now. Unless `once` is set, later calls fail too."""
        self.log.clear()

        def before(*seen):
            if len(self.log) - 1 == number or (len(self.log) > number and not once):
                raise OSError(errno.EIO, os.strerror(errno.EIO))

        self.before = before

    def heal(self):
        self.before = lambda call, name: None
