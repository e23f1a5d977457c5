"""The axes that a reviewer can choose from, and the same plot of the training events."""

from collections.abc import Mapping

from mudflow.core.channels import Role
from mudflow.core.tree import PopulationPath
from mudflow.model.model import Model
from mudflow.plots.axis import PlotAxis
from mudflow.plots.canvas import Canvas, Choice
from mudflow.plots.layout import layout_of
from mudflow.plots.rendering import RenderedPlot, View, training_plot
from mudflow.preprocess.auto_scale import choose_scales
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.panel import Prepared, unmixed_channels
from mudflow.preprocess.scales import Linear


def model_key(at: int) -> str:
    """The key of one of the panel's axes."""
    return f"model-{at}"


def axis_choices(model: Model, prepared: Prepared) -> list[Choice]:
    """The model's axes, then the sample's other channels and the stains that it left unscaled."""
    sample, panel = prepared.sample, model.panel
    choices = [
        Choice(model_key(at), prepared.own_axis(axis), shown)
        for at, (axis, shown) in enumerate(zip(panel.axes, layout_of(model).axes, strict=True))
        if axis.detector in prepared.matched
    ]
    known = {each.axis.detector: each.axis for each in choices if not each.axis.ratio}
    scaled = {each.axis.detector for each in choices if each.axis.scale != Linear()}
    every = unmixed_channels(sample, prepared.compensation.matrix)
    others = [c for c in every if c.detector not in (scaled if c.stained else known)]
    # Scales are judged with all the channels in view. A spectral dye is in no column of the file.
    own = [c.detector for c in every if c in sample.channels and c.role != Role.TIME]
    unscaled = any(channel.stained for channel in others) and sample.event_count
    scales = dict(zip(own, choose_scales([sample], own), strict=True)) if unscaled else {}
    for channel in others:
        like = known.get(channel.detector)
        compensated = like.compensated if like else channel.stained or channel.compensated
        scale = scales.get(channel.detector, Linear()) if channel.stained else Linear()
        if (axis := Axis(channel.detector, compensated, scale)) != like:
            shown = PlotAxis(channel.title, scale, 0, 0)
            choices.append(Choice(f"file-{channel.detector}", axis, shown))
    return choices


def training_twin(
    model: Model,
    canvas: Canvas,
    colours: Mapping[PopulationPath, str],
    sample: int | None,
    pixels: int,
) -> RenderedPlot | None:
    """The canvas as one training sample has it, or all of them. None if the model lacks an axis."""
    columns = {model_key(at): at for at in range(model.reference.values.shape[1])}
    if len(canvas.choices) < 2 or any(each.key not in columns for each in canvas.choices):
        return None
    (x, y), (across, up) = canvas.choices, canvas.shown
    view = View("gate", "", (canvas.parent,), (x.axis, y.axis), (across, up), colours)
    return training_plot(model, view, (columns[x.key], columns[y.key]), pixels, sample)
