"""Short programs that read a given dataset.

Whatever comes from a file or its name enters one through `code.literal`, and never in a comment.
"""

from recstream._cli.snippets.subject import Subject
from recstream._cli.snippets.tensorflow import for_tensorflow
from recstream._cli.snippets.torch import for_torch

__all__ = ["Subject", "for_tensorflow", "for_torch"]
