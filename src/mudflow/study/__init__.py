"""From the paths that a user names to samples, gated or not."""
