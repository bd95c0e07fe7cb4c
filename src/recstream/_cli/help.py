"""The help output and the usage errors that all commands share.

Newer Typer releases bundle their own copy of Click. Click's classes are therefore typed as `Any`
here, and only features that both copies have are used.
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
_UsageError: Any = BadParameter.__base__  # Typer does not export this class
# Flags that users know from other tools, with the equivalent option and value here.
_GUESSES = {
    "--resume": ("--if-exists", "resume"),
    "--overwrite": ("--if-exists", "overwrite"),
    "--force": ("--if-exists", "overwrite"),
    "--skip-errors": ("--on-error", "skip"),
}


def examples(*commands: str) -> str:
    """Formats the examples that end a command's help. Keep each within 76 characters."""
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
            if "://" in error.message:  # a URL was parsed as a path, and may contain a password
                error.message = NO_URL
            elif not error.message and error.param and error.param.param_type_name == "argument":
                # Click fills arguments from the right, so it reports PATH when OUT is missing.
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
        return f"The command needs {' and '.join(names)}, as in:\n{example}"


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
        """Lists groups first, because most users start with `convert`."""
        return sorted(self.commands, key=lambda name: not isinstance(self.commands[name], Group))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name = args[0]
        if name not in self.commands and not name.startswith("-"):
            for group, command in self.commands.items():
                if isinstance(command, Group) and name in command.commands:
                    ctx.fail(f"No such command {name!r}. Use {ctx.command_path} {group} {name}")
            ctx.fail(
                f"{ctx.command_path!r} must be followed by one of "
                + ", ".join(self.list_commands(ctx))
                + suggestion(name, self.commands)
            )
        return super().resolve_command(ctx, args)

    def get_help_option(self, ctx: Any) -> Any:
        return _as_flag(super().get_help_option(ctx))


def _show_help(command: Any, base: Any, ctx: Any, formatter: Any) -> None:
    """Prints the help. The examples are printed separately, so that Typer does not wrap them."""
    bare = copy.copy(command)
    bare.epilog = None
    if terminal_width() >= _WIDTH_FOR_BOXES:
        base.format_help(bare, ctx, formatter)
    else:  # Typer's tables would truncate words at this width
        bare.rich_markup_mode, plain = None, type(formatter)(width=_UNWRAPPED)
        base.format_help(bare, ctx, plain)
        for line in plain.getvalue().split("\n"):
            say("", line)
    for example in (command.epilog or "").splitlines():
        say("", Whole(f" {example}"))


@contextmanager
def _reporting_bad_usage() -> Iterator[None]:
    """Prints a usage error as plain text. Typer's box would break a long path across lines."""
    try:
        yield
    except _UsageError as error:
        if type(error).__name__ == "NoArgsIsHelpError":  # only newer releases have this class
            raise
        problem, *examples = error.format_message().split("\n")
        say("Error: ", problem, style="bold red", stderr=True)
        for example in examples:
            say("", Whole(example), stderr=True)
        if error.ctx:
            say("", f"`{error.ctx.command_path} --help` lists the options.", stderr=True)
        raise Exit(BAD_USAGE) from error


def _as_flag(option: Any) -> Any:
    """Hides the type that Typer would show next to --help, as if it took a value."""
    if option is not None:
        option.metavar = ""
    return option
