"""Assay files: a lab's own ratios, sum checks, reference ranges and absolute counts."""
