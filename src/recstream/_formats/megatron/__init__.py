"""Megatron-Core: tokens in PREFIX.bin, and where each document lies in PREFIX.idx."""
