"""What other programs may do to a staging folder, and how to check a run that they disturbed."""

import os
import re
import shutil

import recstream as rs
from recstream._message import Option, parts_of
from support.errors import OVERWRITE, options
from support.jobs import convert, interrupt
from support.parts import write_parts

RUNS = ["new", "overwrite", "resume", "merge"]


def other_bytes(data):
    return bytes(byte ^ 0x55 for byte in data) or b"x"


def later(path):
    """Advances the file's time, since the clock may not have ticked since the writer wrote it."""
    os.utime(path, ns=(0, path.stat().st_mtime_ns + 10**9))


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


def replace(path):
    (beside := path.with_name("beside")).write_bytes(other_bytes(path.read_bytes()))
    later(beside)
    os.replace(beside, path)


def rewrite(path):
    path.write_bytes(other_bytes(path.read_bytes()))
    later(path)


def remove_staging(out, foreign):
    shutil.rmtree(out / "_t.partial", ignore_errors=True)


def replace_staging(out, foreign):
    remove_staging(out, foreign)
    shutil.copytree(foreign / "_t.partial", out / "_t.partial")


def remove_output(out, foreign):
    shutil.rmtree(out, ignore_errors=True)


OF_A_FILE = [os.remove, cut, replace, rewrite]
OF_THE_FOLDER = [remove_staging, replace_staging, remove_output]


class Job:
    """One of the `RUNS`, to a folder or a URL. All but "new" start with an old dataset there."""

    def __init__(self, run, format, **options):
        self.run, self.format, self.options = run, format, options

    def prepare(self, place):
        if self.run != "new":
            convert(
                place, self.format, "error", start=100, count=5, shard_records=1, **self.options
            )
        if self.run == "resume":
            interrupt(place, self.format, "overwrite", after=3, **self.options)
        if self.run == "merge":
            write_parts(place, self.format, if_exists="overwrite", **self.options)

    def go(self, place):
        if self.run == "merge":
            return rs.merge(f"{place}/t")
        return self.again(place, "error" if self.run == "new" else self.run)

    def again(self, place, if_exists):
        if self.run != "merge":
            return convert(place, self.format, if_exists, count=4, **self.options)
        write_parts(place, self.format, if_exists=if_exists, **self.options)
        return rs.merge(f"{place}/t")

    def follow_the_advice(self, place, error, sure=True):
        """Does what the error advises, and checks that what it says was kept is resumed.

        Unless `sure` is set, the advice may fail with an `ExistsError` that advises overwriting.
        """
        message = str(error)
        if "merge again to finish" in message:
            return rs.merge(f"{place}/t")
        ways = [option for option in parts_of(error, Option) if option.name == "if_exists"]
        advice = ["overwrite", *(way.value.strip('"') for way in ways)][-1]
        try:
            done = self.again(place, advice)
        except rs.ExistsError as refusal:
            assert not sure and OVERWRITE in options(refusal), message
            return self.again(place, "overwrite")
        if self.run != "merge" and advice == "resume" and sure and "is incomplete" not in message:
            kept = re.search(r"(\d+) finished shards? \w+ kept", message)
            shards = 2 if "is complete in" in message else int(kept[1]) if kept else 0
            assert done.stats.resumed == [0, 3, 4][shards], message
        return done
