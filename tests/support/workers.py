"""Functions for `processes=True`, which a new process must be able to import."""

import errno
import os
import signal
import threading
import time

import recstream as rs


class Stubborn(Exception):
    """Can be pickled, but not unpickled."""

    def __init__(self, one, other):
        super().__init__(f"{one} and {other}")


def moody(number):
    """Sleeps, filters, fails or returns a record, depending on the number."""
    if number % 101 == 0:
        time.sleep(0.01)
    if number == 7:
        raise KeyError("seven")
    if number == 8:
        raise rs.RecordError("not eight", source="eight.txt")
    if number == 9:
        raise Stubborn(1, 2)
    return None if number % 5 == 4 else {"id": "x" if number == 11 else number}


def obey(item):
    if item == "die":
        os.kill(os.getpid(), signal.SIGTERM)
    if item == "exit":
        os._exit(3)
    if item == "full":
        raise OSError(errno.ENOSPC, "No space left on device")
    if item == "lock":
        return {"id": threading.Lock()}
    if item == "hang":
        print(os.getpid(), flush=True)
        time.sleep(600)
    return {"id": item if isinstance(item, int) else os.getpid()}


def inflate(item):
    number, data = item
    if number == 1:
        time.sleep(0.5)
    return {"x": data * 4}
