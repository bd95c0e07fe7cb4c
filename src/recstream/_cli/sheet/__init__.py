"""The contact sheet of `recstream preview`."""
