"""The release, which models, result folders and reports name."""

__version__ = "0.2.0"
