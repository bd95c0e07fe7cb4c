"""Messages as data. A `Message` is a `str` that remembers the parts it was built from.

    f"{path} already exists; " + spelled('pass {if_exists="overwrite"} to replace it')

Each subclass is a kind of part, and its attributes hold the facts about that part. A front end,
such as the command line, finds the parts that it knows and rewords them. Join messages with `+`,
because an f-string reduces a message to plain text.

Users only ever receive an exact `str`. An error or a report stores its `Message` objects
separately: see `plain` and `worded`.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, TypeVar, cast

Text = TypeVar("Text")
Kind = TypeVar("Kind", bound="Message")

_MARKED = re.compile(r"\{(.*?)\}")


class Message(str):
    parts: tuple[str, ...]

    def __new__(cls: type[Kind], *parts: str) -> Kind:
        message = str.__new__(cls, "".join(parts))
        message.parts = parts
        return message

    def __add__(self, other: str) -> Message:
        return Message(self, other)

    def __radd__(self, other: str) -> Message:
        return Message(other, self)

    def __reduce__(self) -> tuple[Any, ...]:
        return str.__new__, (type(self), str(self)), self.__dict__


class Option(Message):
    """An option's name, optionally with a `value` in Python syntax: `"skip"`, `True` or `FILE`."""

    name: str
    value: str
    texts: list[str] | None = None  # the value's items, if it is a list of the user's own names

    def __new__(cls, name: str, value: object = "") -> Option:
        option = super().__new__(cls, f"{name}={value}" if value != "" else name)
        option.name, option.value = name, str(value)
        return option


class Advice(Message):
    """Fixed advice on how to fix an error.

    Converter users declare no schema, so they see `for_converter` instead.
    """

    known: ClassVar[list[Advice]] = []
    for_converter: str

    def __new__(cls, text: str, for_converter: str | None = None) -> Advice:
        advice = super().__new__(cls, text)
        advice.for_converter = text if for_converter is None else for_converter
        cls.known.append(advice)
        return advice

    @classmethod
    def restored(cls, stored: str) -> str:
        """Rebuilds a reject's reason, with its `Advice`, from the text in the rejects file."""
        advice = next(filter(stored.endswith, cls.known), None)
        return stored if advice is None else stored.removesuffix(advice) + advice


class AboutTheCall(Message):
    """Text about the writer call. It is hidden from converter users, who did not make the call."""


class Culprit(Message):
    """Identifies the input that caused an error."""

    source: str | None


class Difference(Message):
    """A setting that has changed. `was` and `now` are its old and new values, as displayed."""

    key: tuple[str, ...]
    name: str
    was: str
    now: str

    def __new__(cls, key: tuple[str, ...], name: str, was: str, now: str) -> Difference:
        difference = super().__new__(cls, name, f" was {was}, and is now {now}")
        return with_facts(difference, key=key, name=name, was=was, now=now)

    def said(self, values: str) -> str:
        """Returns this message with `values` replacing the text that describes the two values."""
        return reworded(self, lambda part: values if part is self.parts[1] else None)


class Clash(Message):
    """Advice for two datasets that need different attachments with the same name."""

    name: str


class Misfit(Message):
    """Says `what` a format cannot store, followed by advice for users who declare a schema."""

    what: str

    def __new__(cls, what: str, cure: str) -> Misfit:
        return with_facts(super().__new__(cls, what, "; ", cure), what=what)


class Changed(Message):
    """Says that a file changed while it was being read."""


class Attribute(Message):
    """Names the attribute of a result that lists the items omitted from a summary."""


class Whole(Message):
    """A path, a glob or code. People copy these, so they must never be wrapped across lines."""


def spelled(literal: str) -> Message:
    """Builds a message from a literal in which each option is in braces.

    `make lint` checks that the argument is a literal, so a user's text is never taken for an
    option.
    """
    pieces = enumerate(_MARKED.split(literal))
    return Message(*(Option(*text.split("=", 1)) if n % 2 else text for n, text in pieces))


def quoted(name: str, text: str) -> Option:
    """Returns an `Option` whose value is `text` in quotes."""
    return Option(name, f'"{text}"')


def listed(name: str, texts: list[str]) -> Option:
    """Returns an `Option` whose value is the list `texts`."""
    return with_facts(Option(name, json.dumps(texts, ensure_ascii=False)), texts=texts)


RESUME = Option("if_exists", '"resume"')
OVERWRITE = Option("if_exists", '"overwrite"')
APPEND = Option("if_exists", '"append"')
LABELS = Option("labels", "FILE")
START_AGAIN = spelled('pass {if_exists="overwrite"} to start again')
REPLACE_IT = spelled('pass {if_exists="overwrite"} to replace it')


def with_facts(message: Kind, **facts: object) -> Kind:
    message.__dict__.update(facts)
    return message


def joined(separator: str, texts: Iterable[str]) -> Message:
    return Message(*[part for text in texts for part in (separator, text)][1:])


def as_text(value: object) -> str:
    """Like `str(value)`, but leaves a `Message` intact."""
    return value if isinstance(value, Message) else str(value)


def plain(owner: object, text: Text) -> Text:
    """Returns `text` as an exact `str` for a public attribute. `owner` keeps the `Message`."""
    if not isinstance(text, Message):
        return text
    vars(owner).setdefault("_messages", {})[exact := str(text)] = text
    return cast(Text, exact)


def worded(owner: object, text: str) -> str:
    """Returns the `Message` that `plain` stored on `owner` for `text`, or else `text`."""
    messages: dict[str, str] = vars(owner).get("_messages", {})
    return messages.get(text, text) if isinstance(text, str) else str(text)


def message_of(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return worded(error, error.strerror)
    text = error.args[0] if len(error.args) == 1 else None
    return text if isinstance(text, Message) else worded(error, str(error))


def reword(error: BaseException, message: str) -> None:
    if isinstance(error, OSError) and error.strerror:
        error.strerror = plain(error, message)
    else:
        error.args = (plain(error, message),)


def parts_of(subject: str | BaseException, kind: type[Kind]) -> Iterator[Kind]:
    """Yields the parts of the given kind in a message, or in an exception's message."""
    text = subject if isinstance(subject, str) else message_of(subject)
    if isinstance(text, kind):
        yield text
    for part in text.parts if isinstance(text, Message) else ():
        yield from parts_of(part, kind)


def has(subject: str | BaseException, kind: type[Message]) -> bool:
    return next(parts_of(subject, kind), None) is not None


def reworded(text: str, say: Callable[[str], str | None]) -> str:
    """Returns `text` with each part replaced by `say(part)`, starting with the outermost.

    If `say` returns None for a part, that part is kept and its own parts are reworded.
    """
    if (said := say(text)) is not None:
        return said
    if not isinstance(text, Message):
        return text
    parts = [reworded(part, say) for part in text.parts]
    return with_facts(Message.__new__(type(text), *parts), **{**vars(text), "parts": tuple(parts)})


def ending(text: str, length: int) -> str:
    """Returns the last `length` characters. Parts that fit completely keep their classes."""
    if len(text) <= length or not isinstance(text, Message):
        return text if len(text) <= length else text[len(text) - length :]
    kept: list[str] = []
    for part in reversed(text.parts):
        kept.insert(0, ending(part, length - sum(map(len, kept))))
    return Message(*kept)


def by_its_file(message: str) -> str:
    """Names the input by its file, since a shuffled position means nothing to a converter user."""
    return reworded(message, lambda part: part.source if isinstance(part, Culprit) else None)
