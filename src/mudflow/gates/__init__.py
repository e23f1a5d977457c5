"""Drawn gates, and the population membership that they give."""
