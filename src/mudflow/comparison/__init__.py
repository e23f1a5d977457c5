"""Comparing groups of samples: the design, the tests, and their tables and figures."""
