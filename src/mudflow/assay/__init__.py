"""Assay files: a lab's own ratios, sum checks, reference ranges and absolute counts."""

from mudflow.assay.assay import Assay, load_assay
from mudflow.assay.outcome import ASSAY_COLUMNS, AssayOutcome

__all__ = ["ASSAY_COLUMNS", "Assay", "AssayOutcome", "load_assay"]
