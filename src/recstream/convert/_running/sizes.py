"""What to tell a user whose images differ in size, where the format needs one shape."""

from __future__ import annotations

from recstream import RecordError
from recstream.convert._running.errors import counted

# From here on, the image field's refusal speaks of a schema, which a converter's user never sees.
_DECLARE_A_SIZE = ", but this format needs one shape; declare"
_GIVE_A_SIZE = "stretch them all to one with size=HxW"


def name_the_size_option(error: RecordError) -> None:
    """Rewords `error`, if it refuses a sound image because the first had another size."""
    if _DECLARE_A_SIZE in error.reason:
        reason = f"{error.reason.partition(_DECLARE_A_SIZE)[0]}; {_GIVE_A_SIZE}"
        error.args = (str(error).replace(error.reason, reason),)
        error.reason = reason


def skipped_for_size(errors: list[str]) -> str | None:
    """A warning, if any of the inputs with these `errors` was skipped for that alone."""
    if count := sum(_DECLARE_A_SIZE in error for error in errors):
        images = counted(count, "sound image")
        return f"skipped {images} of another size than the first; {_GIVE_A_SIZE}"
    return None
