"""Placing a lab's drawn gates on a new sample, as the lab would have. See docs/methods.md."""
