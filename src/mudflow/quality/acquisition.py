"""The reason that a clog, a bubble or a drift gives. `preprocess/steady.py` finds them."""

from mudflow.core.text import counted
from mudflow.core.verdict import Reason
from mudflow.preprocess.steady import Steadiness, Unsteady

_START_UP = 0.06  # of the run. Most runs take a moment to settle.
_LEAST_SHARE = 0.02  # of the events or of the run. Less changes no frequency materially.
_MOST_TOLD = 3


def clog_reason(steadiness: Steadiness, percent_cut: float, counted_share: float) -> Reason | None:
    """`counted_share` is the part of the unsteady events that some population holds."""
    faults = [each for each in steadiness.unsteady if max(each.stop, each.share) > _START_UP]
    if sum(map(_size, faults)) < _LEAST_SHARE:
        return None
    largest = sorted(faults, key=_size, reverse=True)[:_MOST_TOLD]
    spans: dict[str, list[str]] = {}
    for each in filter(largest.__contains__, faults):
        spans.setdefault(_change(each), []).append(f"{each.start:.0%} to {each.stop:.0%}")
    told = [f"{what} from about {', '.join(when)} of the run" for what, when in spans.items()]
    if more := len(faults) - len(largest):
        told.append(counted(more, "shorter fault"))
    fate, found = _fate(steadiness, percent_cut, counted_share), ", and ".join(told)
    return Reason("technical", "clog", f"A clog or unstable flow, {fate}: {found}.")


def _fate(steadiness: Steadiness, percent_cut: float, counted_share: float) -> str:
    if not percent_cut:
        return "still in the counts" if counted_share > _LEAST_SHARE else "outside all populations"
    left = sum(each.share for each in steadiness.unsteady) - percent_cut / 100
    partly = "partly " if left >= _LEAST_SHARE else ""
    return f"{partly}cut from the counts ({percent_cut:.1f}% of the events)"


def _size(stretch: Unsteady) -> float:
    return max(stretch.share, stretch.stop - stretch.start)


def _change(stretch: Unsteady) -> str:
    if stretch.signal:
        return f"{stretch.signal.title} reads {'higher' if stretch.change > 0 else 'lower'}"
    if stretch.change > 1:
        return f"the event rate rises {stretch.change:.1f}-fold"
    return f"the event rate falls by {1 - stretch.change:.0%}"
