"""Builds the `commands` of reference/commands.md from the command line's definitions."""

import html
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import typer

from recstream._cli.app import app

ESCAPES = {code: f"&#{code};" for code in b"*_<>[]|&"}


class Row(NamedTuple):
    panel: str
    usage: str
    help: str


def define_env(env: Any) -> None:
    env.variables["commands"] = "\n\n".join(_blocks(typer.main.get_command(app), ["recstream"]))


def _blocks(command: Any, path: list[str], shared: Collection[Row] = ()) -> Iterator[str]:
    """The Markdown of a command and its subcommands, without the `shared` options."""
    children = getattr(command, "commands", {})
    arguments = [each.metavar for each in command.params if each.param_type_name == "argument"]
    yield f"{'#' * max(2, len(path))} {' '.join(path[1:] or path)}"
    yield f"```text\n{' '.join([*path, *arguments, 'COMMAND' if children else '[OPTIONS]'])}\n```"
    yield _text(command.help)
    if rows := [row for row in _rows(command) if row not in shared]:
        yield _table(rows)
    if shared:
        yield "It also takes the [shared options](#shared-options-general)."
    if command.epilog:
        yield f"```console\n{command.epilog}\n```"
    lacking = _shared(children) if len(path) > 1 else {}
    for panel in dict.fromkeys(row.panel for row in lacking):
        yield f"### Shared options: {panel.lower()}"
        yield _table(
            row._replace(help=f"{row.help} Not for {', '.join(names)}.") if names else row
            for row, names in lacking.items()
            if row.panel == panel
        )
    for name, child in children.items():
        yield from _blocks(child, [*path, name], lacking)


def _shared(commands: dict[str, Any]) -> dict[Row, list[str]]:
    """The options that most of the commands have, each with the commands that do not."""
    rows = {name: list(_rows(command)) for name, command in commands.items()}
    lacking = {
        row: [f"`{name}`" for name in rows if row not in rows[name]]
        for own in rows.values()
        for row in own
    }
    return {row: names for row, names in lacking.items() if len(names) < len(rows) / 2}


def _rows(command: Any) -> Iterator[Row]:
    for each in command.params:
        if each.hidden:
            continue
        usage = each.metavar
        if each.param_type_name == "option":
            usage = f"{', '.join([*each.opts, *each.secondary_opts])} {each.metavar or ''}".strip()
        note = " Required." if each.required and each.param_type_name == "option" else ""
        yield Row(each.rich_help_panel or "General", usage, _text(each.help) + note)


def _table(rows: Iterable[Row]) -> str:
    lines = (f"| {_code(row.usage)} | {row.help} |" for row in rows)
    return "\n".join(["| Argument | Meaning |", "|---|---|", *lines])


def _code(usage: str) -> str:
    """A flag never breaks across lines, but its choices may."""
    words = (html.escape(word).replace("|", "&#124;<wbr>") for word in usage.split())
    return " ".join(f'<code style="white-space: nowrap">{word}</code>' for word in words)


def _text(help: str) -> str:
    """Help is plain text, apart from its backticks."""
    pieces = help.split("`")
    pieces[::2] = (piece.translate(ESCAPES) for piece in pieces[::2])
    return "`".join(pieces)
