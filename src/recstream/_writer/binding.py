"""The schema and its encoder, either declared at the start or inferred from the first record."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from recstream._core.encoder import Encoder
from recstream._fields.base import Column, Traits
from recstream._fields.blobs import view_of
from recstream._fields.infer import infer_members
from recstream._fields.schema import Schema
from recstream._fields.specs import Spec, stored_fields
from recstream._formats.base import Format
from recstream.errors import SchemaError

_DECLARE = "each part would infer a schema of its own; declare one, the same for all"


class Binding:
    def __init__(
        self,
        format: Format,
        declared: Mapping[str, Any] | None,
        may_infer: bool = True,
        warn: Callable[[str], None] = lambda text: None,
    ) -> None:
        if declared is None and not may_infer and not format.takes_payloads:
            raise SchemaError(_DECLARE)
        self.check: Callable[[Schema], None] = lambda schema: None  # validates an inferred schema
        self._may_infer = may_infer
        self.schema: Schema | None = None  # stays None for payloads
        self.encoder: Encoder | None = None  # set last, and once
        self._payload_spec: Spec | None = None
        self._format = format
        self._earlier: tuple[Schema | None, Encoder] | None = None
        self._lock = threading.Lock()
        self.warn = warn
        self._warn = _once_for_each_field(warn)
        if declared is not None:
            self.schema = Schema(declared, format.traits)
            self.schema.warn = self._warn
            encoder = self._encoder_of(self.schema)
            self.encoder = encoder if self.schema.settled else None

    @property
    def columns(self) -> list[Column]:
        return self.schema.columns if self.schema else []

    def for_shard(self) -> tuple[Schema | None, Encoder | None]:
        """Returns the schema and encoder for a new shard, even if no record has arrived."""
        if self.encoder is None and self.schema is not None:
            return self.schema, self._encoder_of(self.schema)
        return self.schema, self.encoder

    def spec(self) -> Spec | None:
        return self.schema.spec() if self.schema else self._payload_spec

    def take_payloads(self) -> None:
        """Switches to copying encoded records. The declared schema is then only recorded."""
        self._payload_spec, self.schema = self.spec(), None
        self.encoder = self._format.whole_encoder()

    def bind(self, record: Any) -> Encoder:
        """Returns the encoder. If none is bound yet, a valid `record` determines it."""
        if self.encoder is not None:
            return self.encoder
        schema, encoder = self.propose(record)
        if schema and schema.pooled:
            schema.check(record)
        else:
            encoder.check(record)
        return self.adopt(schema, encoder)

    def propose(
        self, record: Any, entries: Callable[[Traits], Mapping[str, Any]] | None = None
    ) -> tuple[Schema | None, Encoder]:
        """Returns the schema and encoder that `record` would be written with, without binding them.

        If `entries` is given, it infers the schema from more than one record, such as from a batch.
        """
        if self.encoder is not None:
            return self.schema, self.encoder
        if (
            not self.schema
            and view_of(record) is not None
            and (encoder := self._format.payload_encoder())
        ):
            return None, encoder
        if not self.schema and not self._may_infer:
            raise SchemaError(_DECLARE)
        entries = entries or partial(infer_members, record)
        schema = self.schema or Schema.infer(entries, self._format.traits)
        schema.warn = self._warn
        if not schema.settled:
            schema = schema.settle(record)
        if not self.schema:
            self.check(schema)
        return schema, self._encoder_of(schema)

    def expect(self, spec: Spec | None) -> None:
        """Makes the schema of an earlier run override any later proposal.

        The schema is not bound yet, because it might accept an input that the earlier run rejected
        before its first record.
        """
        if self.encoder is not None:  # the schema was declared
            return
        if spec is None:
            encoder = self._format.payload_encoder()
            self._earlier = None if encoder is None else (None, encoder)
        else:
            schema = Schema(stored_fields(spec), self._format.traits, inferred=self.schema is None)
            schema.warn = self._warn
            self._earlier = schema, self._encoder_of(schema)

    def adopt_earlier(self) -> None:
        if self._earlier and self.encoder is None:
            self.adopt(*self._earlier)

    def adopt(self, schema: Schema | None, encoder: Encoder) -> Encoder:
        """Binds a proposal, unless another was bound first. Returns the bound encoder."""
        with self._lock:
            if self.encoder is None:
                self.schema, self.encoder = self._earlier or (schema, encoder)
            return self.encoder

    def _encoder_of(self, schema: Schema) -> Encoder:
        self._format.check(schema.columns)
        return self._format.encoder(schema)


def _once_for_each_field(warn: Callable[[str], None]) -> Callable[[str, str], None]:
    """Warns once per field, although several schemas may be proposed and threads may share one."""
    first: dict[str, str] = {}

    def warn_once(name: str, text: str) -> None:
        if first.setdefault(name, text) is text:
            warn(text)

    return warn_once
