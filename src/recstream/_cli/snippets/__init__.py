"""Generates short programs that read a given dataset."""

from recstream._cli.snippets.subject import subject_at
from recstream._cli.snippets.tensorflow import for_tensorflow
from recstream._cli.snippets.torch import for_torch

__all__ = ["for_tensorflow", "for_torch", "subject_at"]
