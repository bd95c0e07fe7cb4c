"""`recstream bench --read`: how fast the user's own dataset reads."""
