"""Algorithms on plain arrays, which know nothing of cytometry."""
