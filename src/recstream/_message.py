"""Messages as data. Each is the text that Python shows, and remembers the parts it was made of.

    f"{path} already exists; " + spelled('pass {if_exists="overwrite"} to replace it')

A subclass is a kind of part, and its attributes are its facts. A front end finds the parts that
it knows, and says them in its own way. Join messages with `+`: an f-string leaves plain text.

Users get only exact `str`. An error or a report keeps its messages aside: see `plain` and `worded`.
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
    """An option, alone or with a `value` in Python's spelling: `"skip"`, `True` or `FILE`."""

    name: str
    value: str
    texts: list[str] | None = None  # the value, where it is made of the user's own names

    def __new__(cls, name: str, value: object = "") -> Option:
        option = super().__new__(cls, f"{name}={value}" if value != "" else name)
        option.name, option.value = name, str(value)
        return option


class Advice(Message):
    """A constant cure. `for_converter` takes its place for those who declare no schema."""

    known: ClassVar[list[Advice]] = []
    for_converter: str

    def __new__(cls, text: str, for_converter: str | None = None) -> Advice:
        advice = super().__new__(cls, text)
        advice.for_converter = text if for_converter is None else for_converter
        cls.known.append(advice)
        return advice

    @classmethod
    def restored(cls, stored: str) -> str:
        """A reject's reason as it was raised. The rejects file keeps only its text."""
        advice = next(filter(stored.endswith, cls.known), None)
        return stored if advice is None else stored.removesuffix(advice) + advice


class AboutTheCall(Message):
    """It means nothing to a converter's user, who did not make the call."""


class Culprit(Message):
    """Which input is at fault."""

    source: str | None


class Difference(Message):
    """A setting that is not what it was. `was` and `now` are its values, as they are shown."""

    key: tuple[str, ...]
    name: str
    was: str
    now: str

    def __new__(cls, key: tuple[str, ...], name: str, was: str, now: str) -> Difference:
        difference = super().__new__(cls, name, f" was {was}, and is now {now}")
        return with_facts(difference, key=key, name=name, was=was, now=now)

    def said(self, values: str) -> str:
        """With other words for its values."""
        return reworded(self, lambda part: values if part is self.parts[1] else None)


class Clash(Message):
    """The cure for two datasets that need different attachments of one name."""

    name: str


class Misfit(Message):
    """`what` a format cannot hold, and a cure for those who declare a schema."""

    what: str

    def __new__(cls, what: str, cure: str) -> Misfit:
        return with_facts(super().__new__(cls, what, "; ", cure), what=what)


class Changed(Message):
    """A file has changed while it was being read."""


class Attribute(Message):
    """The attribute of a result that lists what a summary leaves out."""


class Whole(Message):
    """A path, a glob or code. People copy it, so no line may end inside it."""


def spelled(literal: str) -> Message:
    """Our own words, with each option in braces. `make lint` keeps users' text out of them."""
    pieces = enumerate(_MARKED.split(literal))
    return Message(*(Option(*text.split("=", 1)) if n % 2 else text for n, text in pieces))


def quoted(name: str, text: str) -> Option:
    """The option with that text as its value."""
    return Option(name, f'"{text}"')


def listed(name: str, texts: list[str]) -> Option:
    """The option with those texts as its value."""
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
    """As `str`, which would make plain text of a message."""
    return value if isinstance(value, Message) else str(value)


def plain(owner: object, text: Text) -> Text:
    """For a public attribute of `owner`, which remembers the message."""
    if not isinstance(text, Message):
        return text
    vars(owner).setdefault("_messages", {})[exact := str(text)] = text
    return cast(Text, exact)


def worded(owner: object, text: str) -> str:
    """The message that `owner` has made `plain`, or else `text`."""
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
    """Those of that kind, in a message or in an error's."""
    text = subject if isinstance(subject, str) else message_of(subject)
    if isinstance(text, kind):
        yield text
    for part in text.parts if isinstance(text, Message) else ():
        yield from parts_of(part, kind)


def has(subject: str | BaseException, kind: type[Message]) -> bool:
    return next(parts_of(subject, kind), None) is not None


def reworded(text: str, say: Callable[[str], str | None]) -> str:
    """`text` with `say(part)` for each part, the largest first. None leaves a part to its own."""
    if (said := say(text)) is not None:
        return said
    if not isinstance(text, Message):
        return text
    parts = [reworded(part, say) for part in text.parts]
    return with_facts(Message.__new__(type(text), *parts), **{**vars(text), "parts": tuple(parts)})


def ending(text: str, length: int) -> str:
    """Its last characters. The parts that fit keep their kinds."""
    if len(text) <= length or not isinstance(text, Message):
        return text if len(text) <= length else text[len(text) - length :]
    kept: list[str] = []
    for part in reversed(text.parts):
        kept.insert(0, ending(part, length - sum(map(len, kept))))
    return Message(*kept)


def by_its_file(message: str) -> str:
    """For a converter's user, to whom an input's number in the shuffled order tells nothing."""
    return reworded(message, lambda part: part.source if isinstance(part, Culprit) else None)
