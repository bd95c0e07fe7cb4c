"""Cures that only someone who declares a schema can apply. A converter's user is told another."""

from recstream._message import Advice


def _declare(text: str) -> Advice:
    return Advice(text, for_converter="; correct it in the source")


GIVE_A_VALUE = _declare("; give a value, or declare the field rs.Optional")
REMOVE_THE_KEY = _declare("; remove or declare it")
RESHAPE = _declare("; reshape it, or declare its shape")
PAD_THE_ROWS = _declare("; pad them, or declare rs.Sequence(rs.Array(...))")
WIDER_FLOAT = _declare("; declare a wider float")
WIDER_TYPE = _declare("; declare a wider type")
MAKE_INTEGERS = _declare("; round and convert it to integers, or declare a float type")
MAKE_NUMBERS = _declare("; convert it to real numbers, or declare another type")
ENCODE = _declare('; encode it, or declare "str"')
DECODE = _declare('; decode it, or declare "bytes"')
USE_BYTES = _declare('; declare "bytes"')
USE_FSENCODE = _declare('; declare "bytes" and, for a file name, pass os.fsencode(name)')
ADD_THE_CLASS = _declare("; correct it, or add it to the rs.Label")
CHECK_THE_CLASSES = _declare(", so check the rs.Label's names and start")
