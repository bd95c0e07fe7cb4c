"""Short programs that read a given dataset.

Whatever comes from a file or its name enters one only through `code.literal`.
"""

from recstream._cli.snippets.subject import Subject
from recstream._cli.snippets.tensorflow import for_tensorflow
from recstream._cli.snippets.torch import for_torch

__all__ = ["Subject", "for_tensorflow", "for_torch"]
