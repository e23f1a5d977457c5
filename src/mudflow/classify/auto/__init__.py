"""The default classifier. docs/methods.md gives its design and the reasons."""

from mudflow.classify.auto.classifier import Auto

__all__ = ["Auto"]
