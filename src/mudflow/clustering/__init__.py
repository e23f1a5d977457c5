"""Clustering events without labels."""
