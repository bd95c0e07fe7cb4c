"""What all commands share in their help, and in what they say of a mistaken command line.

Typer's later releases carry their own copy of Click, so its classes are `Any` here, and only what
both have is used.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from typer import BadParameter, Exit
from typer.core import TyperCommand, TyperGroup

from recstream._cli.failures import BAD_USAGE
from recstream._cli.terminal import say, terminal_width
from recstream._message import Whole
from recstream._wording import suggestion

NO_URL = "it cannot be a URL; give a local path"

_PROMPT = "$ "
_WIDTH_FOR_BOXES = 80
_UNWRAPPED = 10_000
_UsageError: Any = BadParameter.__base__  # which Typer does not export
# Flags that people bring from other tools, and the option and value that do the same here.
_GUESSES = {
    "--resume": ("--if-exists", "resume"),
    "--overwrite": ("--if-exists", "overwrite"),
    "--force": ("--if-exists", "overwrite"),
    "--skip-errors": ("--on-error", "skip"),
}


def examples(*commands: str) -> str:
    """The end of a command's help. Keep each within 76 characters, to fit a usual terminal."""
    return "\n".join(_PROMPT + command for command in commands)


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        flags = {flag for parameter in self.params for flag in parameter.opts}
        for guess, (flag, value) in _GUESSES.items():
            if guess in args and flag in flags:
                ctx.fail(f"No such option: {guess}. Use {flag} {value}")
        try:
            return super().parse_args(ctx, args)
        except BadParameter as error:
            if "://" in error.message:  # taken for a path, and shown with any password
                error.message = NO_URL
            elif not error.message and error.param and error.param.param_type_name == "argument":
                # Click fills arguments from the right, so it blames PATH for a forgotten OUT.
                ctx.fail(self._what_it_needs(ctx))
            raise

    def get_help_option(self, ctx: Any) -> Any:
        return _as_flag(super().get_help_option(ctx))

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _show_help(self, TyperCommand, ctx, formatter)

    def _what_it_needs(self, ctx: Any) -> str:
        names = [str(each.metavar) for each in self.params if each.param_type_name == "argument"]
        lines = (line.removeprefix(_PROMPT) for line in (self.epilog or "").splitlines())
        example = next(line for line in lines if line.startswith(ctx.command_path))
        return f"It needs {' and '.join(names)}, as in:\n{example}"


class Group(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with _reporting_bad_usage():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with _reporting_bad_usage():
            return super().invoke(ctx)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _show_help(self, TyperGroup, ctx, formatter)

    def list_commands(self, ctx: Any) -> list[str]:
        """Groups first, since `convert` is where most people start."""
        return sorted(self.commands, key=lambda name: not isinstance(self.commands[name], Group))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name = args[0]
        if name not in self.commands and not name.startswith("-"):
            for group, command in self.commands.items():
                if isinstance(command, Group) and name in command.commands:
                    ctx.fail(f"No such command {name!r}. Use {ctx.command_path} {group} {name}")
            ctx.fail(
                f"After {ctx.command_path!r} comes one of {', '.join(self.list_commands(ctx))}"
                + suggestion(name, self.commands)
            )
        return super().resolve_command(ctx, args)

    def get_help_option(self, ctx: Any) -> Any:
        return _as_flag(super().get_help_option(ctx))


def _show_help(command: Any, base: Any, ctx: Any, formatter: Any) -> None:
    """Typer would wrap the examples, and then they could not be copied."""
    bare = copy.copy(command)
    bare.epilog = None
    if terminal_width() >= _WIDTH_FOR_BOXES:
        base.format_help(bare, ctx, formatter)
    else:  # where Typer's tables would cut words short
        bare.rich_markup_mode, plain = None, type(formatter)(width=_UNWRAPPED)
        base.format_help(bare, ctx, plain)
        for line in plain.getvalue().split("\n"):
            say("", line)
    for example in (command.epilog or "").splitlines():
        say("", Whole(f" {example}"))


@contextmanager
def _reporting_bad_usage() -> Iterator[None]:
    """Like any other error. Typer would draw a box, whose sides cut through a long path."""
    try:
        yield
    except _UsageError as error:
        if type(error).__name__ == "NoArgsIsHelpError":  # which only later releases have
            raise
        problem, *examples = error.format_message().split("\n")
        say("Error: ", problem, style="bold red", stderr=True)
        for example in examples:
            say("", Whole(example), stderr=True)
        if error.ctx:
            say("", f"`{error.ctx.command_path} --help` lists what it takes.", stderr=True)
        raise Exit(BAD_USAGE) from error


def _as_flag(option: Any) -> Any:
    """Typer would show a type beside --help, as if it took a value."""
    if option is not None:
        option.metavar = ""
    return option
