"""Gating many samples into a result folder."""

from mudflow.cohort.run import GatingRun, gate_files

__all__ = ["GatingRun", "gate_files"]
