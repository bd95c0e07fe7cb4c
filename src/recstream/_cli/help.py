"""What every command's help and parsing have in common."""

from __future__ import annotations

from typing import Any

from typer import BadParameter
from typer.core import TyperCommand, TyperGroup


def examples(*commands: str) -> str:
    """The end of a command's help. Only a blank line keeps two lines apart there."""
    return "\n\n".join(f"$ {command}" for command in commands)


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except BadParameter as error:
            if "://" in error.message:  # taken for a path, and shown with any password
                error.message = "it cannot be a URL; give a local path"
            raise

    def get_help_option(self, ctx: Any) -> Any:
        return _as_flag(super().get_help_option(ctx))


class Group(TyperGroup):
    def get_help_option(self, ctx: Any) -> Any:
        return _as_flag(super().get_help_option(ctx))


def _as_flag(option: Any) -> Any:
    """Typer would show a type beside --help, as if it took a value."""
    if option is not None:
        option.metavar = ""
    return option
