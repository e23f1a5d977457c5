"""A placer's examples as named arrays. Its rulers and usual gates are stored by their owner."""

from collections.abc import Mapping

from mudflow.core.arrays import Array
from mudflow.placement.placer import Placer
from mudflow.placement.plot import Plot

_PLOT_ARRAYS = "examples", "handles", "counts"
_TUBE_ARRAYS = "counts", "events", "piles"


def example_arrays(placer: Placer) -> dict[str, Array]:
    arrays: dict[str, Array] = dict(
        zip(_TUBE_ARRAYS, (placer.counts, placer.events, placer.piles), strict=True)
    )
    for at, plot in enumerate(placer.plots):
        own = zip(_PLOT_ARRAYS, (plot.examples, plot.handles, plot.counts), strict=True)
        arrays |= {f"{at}/{name}": array for name, array in own}
    return arrays


def with_stored_examples(empty: Placer, arrays: Mapping[str, Array]) -> Placer:
    """Raises `ValueError` or `LookupError` unless all fits: the kernels check no bounds."""
    for name, form in example_arrays(empty).items():
        rows = arrays[name.rpartition("/")[0] + "/examples"] if "/" in name else arrays["counts"]
        if arrays[name].shape != (len(rows), *form.shape[1:]) or arrays[name].dtype != form.dtype:
            raise ValueError("the examples do not fit the gates")
    plots = tuple(
        Plot(plot.gates, *(arrays[f"{at}/{name}"] for name in _PLOT_ARRAYS))
        for at, plot in enumerate(empty.plots)
    )
    for plot in plots:
        numbers, axes = range(len(arrays["counts"])), range(len(empty.rulers))
        if set(plot.examples.tolist()) - set(numbers) or set(plot.features) - set(axes):
            raise ValueError("a plot refers to an example or an axis that is not there")
    return Placer(empty.rulers, plots, *(arrays[name] for name in _TUBE_ARRAYS))
