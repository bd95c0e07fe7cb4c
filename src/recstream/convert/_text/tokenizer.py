"""Wraps Hugging Face's `tokenizers`, and hides how much its API changed in version 1."""

from __future__ import annotations

import errno
import hashlib
import json
import numbers
import os
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recstream._message import Option
from recstream._wording import preview, printable
from recstream.convert._engine import Indexes
from recstream.convert._files.paths import PathLike
from recstream.convert._report import some
from recstream.errors import UsageError

Ids = NDArray[Any]

_FILE = "tokenizer.json"
_FEW = 65_500  # Megatron stores the ids of a vocabulary with fewer tokens in 16 bits.
_SHORT = 32  # Up to about this many tokens, a list is quicker to get than an array.
_LARGEST_FILE = 256 << 20
_PARALLELISM = "TOKENIZERS_PARALLELISM"


class Tokenizer:
    """A loaded tokenizer. It is thread-safe."""

    def __init__(self, given: PathLike) -> None:
        try:
            import tokenizers
        except ImportError as error:
            raise UsageError(
                "this needs Hugging Face's tokenizers; install the extra `text`, as in "
                "pip install 'recstream[text]'"
            ) from error
        self._library = tokenizers
        self._compiles = hasattr(tokenizers.Tokenizer, "compile")
        self.name, path = _located(given)
        try:
            text, self._special = _settled(path)
            loaded = tokenizers.Tokenizer.from_str(text)
            self._tokenizer = ready = loaded.compile() if self._compiles else loaded
        except (OSError, MemoryError):
            raise
        except Exception as error:  # before version 1, the library raises plain `Exception`
            raise UsageError(
                printable(f"{path} is not a usable tokenizer ({_first_line(error)}); give ")
                + Option("tokenizer")
                + f" a {_FILE}, or a name on the Hugging Face Hub"
            ) from None
        self._encode_batch = ready.encode_batch if self._compiles else ready.encode_batch_fast
        self.digest = hashlib.sha256(text.encode()).hexdigest()
        ids = *ready.get_vocab().values(), *ready.encode("").ids
        self.size: int = max(ids, default=0) + 1
        self.dtype = "uint16" if self.size < _FEW else "int32"
        # The bytes of memory that a worker needs for each character in its chunk.
        self.cost = 32 if self._compiles else 160

    def id_of(self, token: str | int) -> int:
        """Returns a token's id. An integer or a string of digits is treated as the id itself."""
        found = None
        if isinstance(token, str) and not (token.isascii() and token.isdecimal()):
            found = self._tokenizer.token_to_id(token.encode(errors="backslashreplace").decode())
        elif isinstance(token, (str, numbers.Integral)) and not isinstance(token, bool):
            found = int(token)
        if found is None or not 0 <= found < self.size:
            special = f"a token, such as {some(self._special)}, or " if self._special else ""
            problem = f" is {preview(token)}, which {self.name} does not have; give {special}"
            raise UsageError(
                Option("end_token") + printable(problem + f"an id under {self.size:,}")
            )
        return int(found)

    def encode(self, texts: list[str], end: int | None) -> tuple[Ids, Indexes]:
        """Returns the texts' ids, concatenated, and the number of ids for each text.

        `end` is added after each text that has any ids. Raises `ValueError` if the tokenizer cannot
        encode one of the texts.
        """
        try:
            each = self._encode_batch(texts)
        except MemoryError:
            raise
        except Exception as error:
            raise ValueError(_first_line(error)) from error
        lengths = np.fromiter(map(len, each), np.int64, len(each))
        each, ends = list(compress(each, lengths.tolist())), [] if end is None else [end]
        if self._compiles and lengths.sum() > _SHORT * len(lengths):
            arrays = [np.array(ends, self.dtype)] * (2 * len(each))
            arrays[::2] = [np.from_dlpack(encoding.ids_dlpack) for encoding in each]
            ids = np.concatenate(arrays, dtype=self.dtype, casting="unsafe")
        else:
            joined: list[int] = []
            for encoding in each:
                joined += encoding.ids
                joined += ends
            ids = np.asarray(array("I", joined)).astype(self.dtype)
        return ids, lengths + len(ends) * (lengths > 0)

    @contextmanager
    def without_threads(self) -> Iterator[None]:
        """Turns off the library's own threads in this context. This affects the whole process."""
        if self._compiles:
            usual = self._library.get_max_threads()
            self._library.set_max_threads(1)
        else:
            usual, os.environ[_PARALLELISM] = os.environ.get(_PARALLELISM), "false"
        try:
            yield
        finally:
            if self._compiles:
                self._library.set_max_threads(usual)
            elif usual is None:
                os.environ.pop(_PARALLELISM, None)
            else:
                os.environ[_PARALLELISM] = usual


def _located(given: PathLike) -> tuple[str, Path]:
    """Returns the tokenizer's name, which contains no local folders, and the path of its file."""
    if not isinstance(given, (str, os.PathLike)) or not os.fspath(given):
        raise UsageError(
            Option("tokenizer") + f" must be a name or the path of a {_FILE}, not {preview(given)}"
        )
    text = os.fspath(given)
    if "://" in text:
        raise UsageError(Option("tokenizer") + " cannot be a URL; give a name, or a local path")
    path = Path(os.path.expanduser(text)).absolute()
    if os.path.isfile(path):
        return path.name, path
    if os.path.isfile(path / _FILE):
        return path.name, path / _FILE
    if not isinstance(given, str) or text.endswith(".json") or text.startswith(tuple("./\\~")):
        missing = path / _FILE if path.is_dir() else path
        raise FileNotFoundError(errno.ENOENT, "There is no such tokenizer", str(missing))
    from huggingface_hub import hf_hub_download

    try:
        return text, Path(hf_hub_download(text, _FILE))
    except Exception as error:  # the exception types vary between client versions
        raise UsageError(
            printable(
                f"{text} is not a local tokenizer, and the Hugging Face Hub returned no {_FILE} "
                f"for that name ({_first_line(error)}); check the name, the network and your "
                "access, or give "
            )
            + Option("tokenizer")
            + " a file"
        ) from None


def _settled(path: Path) -> tuple[str, list[str]]:
    """Returns canonical JSON without truncation, padding or dropout, and the special tokens."""
    if path.stat().st_size > _LARGEST_FILE:
        raise ValueError(f"it is over {_LARGEST_FILE >> 20} MiB")
    spec = json.loads(path.read_text("utf-8-sig"))
    if not isinstance(spec, dict) or not isinstance(spec.get("model"), dict):
        raise ValueError("it has no model")
    spec |= {"truncation": None, "padding": None}
    if "dropout" in spec["model"]:
        spec["model"]["dropout"] = None
    special = [repr(each["content"]) for each in spec.get("added_tokens") or () if each["special"]]
    return json.dumps(spec, sort_keys=True), special


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200].rstrip(".")
