"""The learning curve, and what it says about gating more samples."""

import math

import pandas as pd

from mudflow.core.text import counted, listed
from mudflow.evaluation.comparison import NOT_LEARNED
from mudflow.evaluation.tables import mark_scored, mean_f1

_USEFUL_GAIN = 0.005
_LARGE_GAIN = 0.05


def curve_sizes(available: int) -> list[int]:
    """Smaller numbers of training samples to try: one, a quarter and a half."""
    return sorted({1, available // 4, available // 2} - {0, available})


def curve_table(scores: pd.DataFrame) -> pd.DataFrame:
    """From one method's score rows, marked with the mean number of `training_samples`."""
    scored = mark_scored(scores).query("scored")
    populations = scored.groupby(["training_samples", "population"])["f1"].mean()
    by_size = populations.groupby("training_samples")
    return by_size.agg(mean_f1="mean", median_f1="median", lowest_f1="min").reset_index()


def advice(scores: pd.DataFrame, names: dict[str, str]) -> str:
    """Judged by the last step of the curve, on the same test samples before and after it."""
    fewer, more = sorted(set(scores["training_samples"]))[-2:]
    scores = mark_scored(scores[scores["training_samples"] >= fewer])

    def gains(by: str) -> "pd.Series[float]":
        f1 = scores[scores["scored"]].groupby([by, "training_samples"])["f1"].mean().unstack()
        return pd.Series(f1[more] - f1[fewer], dtype=float).dropna()

    before, after = mean_f1(scores, ["training_samples"])[[fewer, more]]
    gain, doubt = after - before, 2 * float(gains("sample").std()) / math.sqrt(len(gains("sample")))
    step = (
        f"Going from {fewer:.3g} to {more:.3g} training samples took mean F1 "
        f"from {before:.3f} to {after:.3f}."
    )
    if gain >= _USEFUL_GAIN and gain > doubt:
        verdict = "Gating more samples would probably help."
    elif gain + doubt < 2 * _USEFUL_GAIN:
        verdict = "Gating more samples like these is unlikely to raise the mean much."
    else:
        verdict = "It is not clear whether gating more samples would help."
    helped = gains("population").sort_values(ascending=False).loc[lambda g: g >= _LARGE_GAIN]
    sentences = [verdict, step]
    if len(helped):
        most = listed((f"{names[str(path)]} ({up:+.2f})" for path, up in helped.items()), 3)
        sentences.append(f"It did most for {most}.")
    if unlearned := set(
        scores.loc[scores["unavailable"].str.startswith(NOT_LEARNED), "population"]
    ):
        sentences.append(
            f"That leaves out {counted(len(unlearned), 'population')} that could not always be "
            "learned, and would gain from samples in which they are gated and not too rare."
        )
    return " ".join(sentences)
