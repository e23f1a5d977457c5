"""Finding the populations that nobody gated."""
