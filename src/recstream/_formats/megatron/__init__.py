"""Megatron-Core: tokens in PREFIX.bin, and each document's position in PREFIX.idx."""
