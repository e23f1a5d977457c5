"""Two-way ANOVA of F1 by method and class weighting, as in Rothwell et al. (2022)."""

import numpy as np
import pandas as pd

from mudflow.core.arrays import Floats


def weighting_anova(scores: Floats) -> pd.DataFrame:
    """Two-way ANOVA of `(methods, weightings, folds)` scores.

    `f` and `p` take the folds as independent replicates, as the paper does. Every method is tested
    on the same folds, so `f_paired` and `p_paired` first take out what the folds have in common.
    """
    from scipy.stats import f as f_distribution

    methods, weightings, folds = scores.shape
    centred = scores - scores.mean()
    method = centred.mean(axis=(1, 2), keepdims=True)
    weighting = centred.mean(axis=(0, 2), keepdims=True)
    cell = centred.mean(axis=2, keepdims=True)
    fold = centred.mean(axis=(0, 1), keepdims=True)

    def squares(effect: Floats) -> float:
        # Rounded, so that identical scores give exactly zero rather than a ratio of noise.
        return float((np.broadcast_to(effect, scores.shape).round(12) ** 2).sum())

    table = pd.DataFrame(
        [
            ("method", squares(method), methods - 1),
            ("weighting", squares(weighting), weightings - 1),
            ("interaction", squares(cell - method - weighting), (methods - 1) * (weightings - 1)),
        ],
        columns=["effect", "sum_of_squares", "df"],
    ).query("df > 0")
    for suffix, residual, freedom in (
        ("", centred - cell, methods * weightings * (folds - 1)),
        ("_paired", centred - cell - fold, (methods * weightings - 1) * (folds - 1)),
    ):
        ratio = table["sum_of_squares"] / table["df"] / (squares(residual) / freedom)
        table[f"residual_df{suffix}"] = freedom
        table[f"f{suffix}"] = ratio
        table[f"p{suffix}"] = f_distribution.sf(ratio, table["df"], freedom)
    return table.reset_index(drop=True)
