"""Applying a trained gating sequence to a sample."""
