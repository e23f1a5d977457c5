"""Finding B cells that the gates missed.

A clone is often dimmer in CD45, or larger, than anything that the model was shown, so the gates
cut through its cloud or miss it. An operator would widen them.
"""

from typing import NamedTuple

import numpy as np

from mudflow.assay.definition import LightChainRule, as_names
from mudflow.assay.mixture import find_clouds, resembling
from mudflow.assay.tube import Tube
from mudflow.assay.usual import Usual
from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.channels import Role

# From 0, a marker's negative control, to 1, normal B cells.
_CANDIDATE_LEVEL, _CLOUD_LEVEL = 0.2, 0.4
LEAST_MISSED = 0.05  # of the gated B cells: fewer are just the tail of some cloud
_LEAST_GATED = 0.02  # of a cloud, for the gates to have cut through it


class Missed(NamedTuple):
    """`cut_off` are in a cloud with gated B cells. `apart` are in B-like clouds with none."""

    cut_off: Mask
    apart: Mask


def levels_of(tube: Tube, usual: Usual, markers: tuple[str, ...], events: Integers) -> Floats:
    """`(events, markers)`, from 0 at the tube's negative control to 1 at normal B cells."""
    values = tube.values([tube.binding.markers[marker] for marker in markers], events)
    floors = [tube.controls[marker].negative for marker in markers]
    return np.asarray((values - floors) / [usual.brightness[marker] for marker in markers])


def missed_b_cells(tube: Tube, rule: LightChainRule, usual: Usual, places: list[int]) -> Missed:
    gated, lineage = tube.mask([rule.b_cells]), as_names(rule.lineage)
    missed = Missed(np.zeros_like(gated), np.zeros_like(gated))
    if not lineage or not all(map(tube.axis, lineage)):
        return missed
    events = np.flatnonzero(_searched(tube, rule) & ~gated)
    events = events[levels_of(tube, usual, lineage, events).min(axis=1) > _CANDIDATE_LEVEL]
    for marker in filter(tube.axis, as_names(rule.not_lineage)):
        values = tube.values([tube.binding.markers[marker]], events)[:, 0]
        events = events[~(values >= tube.controls[marker].cut)]
    if len(events) < max(tube.assay.fewest_events, LEAST_MISSED * np.count_nonzero(gated)):
        return missed

    events = np.union1d(events, np.flatnonzero(gated))
    values = tube.values(places, events)
    finite = np.isfinite(values).all(axis=1)
    events, values = events[finite], values[finite]
    if not len(events):
        return missed
    levels = levels_of(tube, usual, (rule.kappa_marker, rule.lambda_marker, *lineage), events)
    clouds = find_clouds(values, levels[:, 0] - levels[:, 1], tube.assay.fewest_events)
    lineage_places = [tube.binding.markers[marker] for marker in lineage]
    others = values[:, [place not in lineage_places for place in places]]
    for cloud in np.unique(clouds):
        members = events[clouds == cloud]
        share = gated[members].mean()
        if (
            share < 1 - LEAST_MISSED
            and _is_b_like(levels[:, 2:], others, clouds == cloud)
            and _above_background(tube, rule, usual, places, values[clouds == cloud])
        ):
            found = missed.cut_off if share >= _LEAST_GATED else missed.apart
            found[members] = ~gated[members]
    return missed


def _is_b_like(levels: Floats, others: Floats, members: Mask) -> bool:
    """Positive for every lineage marker, and a peak there: not the tail of some negative cloud."""
    alike = levels[resembling(others, members)]
    middle = np.median(levels[members], axis=0)
    if middle.min() < _CLOUD_LEVEL:
        return False
    heights = (alike / middle).min(axis=1)
    peak, valley = (np.count_nonzero(np.abs(heights - at) < 1 / 8) for at in (1, 5 / 8))
    return bool(peak > valley)


def _above_background(
    tube: Tube, rule: LightChainRule, usual: Usual, places: list[int], cloud: Floats
) -> bool:
    """Large cells glow in every channel. A lineage marker must exceed the cloud's glow in markers
    that B cells lack, and that of training's other cells of the same size.
    """
    binding = tube.binding
    middle = dict(zip(places, np.median(cloud, axis=0), strict=True))
    glow = 0.0
    for marker in filter(tube.axis, as_names(rule.not_lineage)):
        low, high, _, problem, _ = tube.controls[marker]
        if not problem:
            glow = max(glow, (middle[binding.markers[marker]] - low) / (high - low))
    panel, reference = binding.model.panel, binding.model.reference
    scatter = [at for at in places if panel.channel_of(panel.axes[at]).role == Role.SCATTER]
    not_b = ~binding.in_training([rule.b_cells])
    sizes = np.vstack([cloud[:, list(map(places.index, scatter))], reference.values[:, scatter]])
    alike = not_b & resembling(sizes, np.arange(len(sizes)) < len(cloud))[len(cloud) :]
    for marker in as_names(rule.lineage):
        place, brightness = binding.markers[marker], usual.brightness[marker]
        background = tube.controls[marker].negative + glow * brightness
        if np.count_nonzero(alike) >= tube.assay.fewest_events:
            values, weights = reference.values[alike, place], reference.weights[alike].astype(float)
            usual_glow = np.quantile(values, 0.5, weights=weights, method="inverted_cdf")
            background = max(background, float(usual_glow))
        if middle[place] - background > _CLOUD_LEVEL * brightness:
            return True
    return False


def _searched(tube: Tube, rule: LightChainRule) -> Mask:
    """What the lymphocyte gate was drawn on, such as singlets, less the other lineages."""
    ancestors = tube.assay.lineage(rule.b_cells)
    known = next(name for name in ancestors if tube.has([name]))
    above = tube.binding.paths([known])[0][:-1]
    others = [
        name
        for name, each in tube.assay.populations.items()
        if each.parent in ancestors[:-1] and name not in ancestors and tube.has([name])
    ]
    searched = tube.result.mask(above) if above else tube.mask(())
    return searched & ~tube.mask(others) if others else searched
