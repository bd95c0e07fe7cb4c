"""The per-byte and per-record work. Nearly all of it is compiled."""
