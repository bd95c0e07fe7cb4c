"""The work done for every byte and every record. Nearly all of it is compiled."""
