"""What normal B cells looked like in the training samples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mudflow.assay.binding import Binding
from mudflow.assay.definition import Definition, LightChainRule
from mudflow.assay.tube import robust_spread
from mudflow.core.arrays import Floats, Mask

_FEWEST_PER_SAMPLE = 5
_POLYTYPIC_SHARE = 0.2  # of the rarer chain


class Usual(NamedTuple):
    """`centre` and `spread` go by the panel's axes. `brightness` is how far the cells that carry
    a marker lie above its negative control. It is NaN if training cannot say.
    """

    centre: Floats
    spread: Floats
    brightness: dict[str, float]


def usual_b_cells(assay: Definition, rule: LightChainRule, binding: Binding) -> Usual:
    """Samples with both chains are taken as normal. Without any, every sample has to serve."""
    reference = binding.model.reference
    kappa, lambda_ = (binding.in_training([name]) for name in (rule.kappa_cells, rule.lambda_cells))
    samples = [reference.samples == number for number in np.unique(reference.samples)]

    def is_polytypic(sample: Mask) -> bool:
        sizes = [reference.weights[sample & chain].sum() for chain in (kappa, lambda_)]
        return bool(min(sizes) > _POLYTYPIC_SHARE * sum(sizes))

    samples = list(filter(is_polytypic, samples)) or samples
    b_cells = binding.in_training([rule.b_cells])
    carriers = {rule.kappa_marker: kappa, rule.lambda_marker: lambda_}
    brightness = {}
    for marker in filter(binding.markers.__contains__, rule.b_cell_markers):
        cells = carriers.get(marker, b_cells)
        control = binding.in_training([assay.markers[marker].negative])
        values = reference.values[:, binding.markers[marker]]
        gaps = [
            float(np.median(values[sample & cells]) - np.median(values[sample & control]))
            for sample in _holding(_holding(samples, cells), control)
        ]
        # A fault or a clone in training only ever makes a marker dimmer.
        bright = [gap for gap in gaps if gap > max(max(gaps) / 2, 0)]
        brightness[marker] = float(np.median(bright)) if bright else np.nan

    parts = [reference.values[sample & b_cells] for sample in _holding(samples, b_cells)]
    parts = parts or [np.full((1, reference.values.shape[1]), np.nan)]
    centre = np.median([np.median(part, axis=0) for part in parts], axis=0)
    spread = np.median([robust_spread(part) for part in parts], axis=0)
    return Usual(centre, spread, brightness)


def _holding(samples: Sequence[Mask], cells: Mask) -> list[Mask]:
    return [sample for sample in samples if np.count_nonzero(sample & cells) >= _FEWEST_PER_SAMPLE]
