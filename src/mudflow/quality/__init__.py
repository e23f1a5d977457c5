"""Automatic quality checks: which samples a person should look at, and why."""
