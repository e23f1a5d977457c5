"""Simulated tubes: a donor's cells, stained and measured, with their true identity."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.channels import parse_channel
from mudflow.core.errors import InputError
from mudflow.core.membership import Labels
from mudflow.core.parallel import tiles
from mudflow.core.sample import Sample, Spillover
from mudflow.simulate import panel
from mudflow.simulate.panel import CELL_TYPES, CYTOKINES, STATES, TOP, TYPE_NAMES

SCATTER = ("FSC-A", "FSC-H", "SSC-A")
UNSTEADY_SHARE = 0.03  # of the run, at its start, before the flow settles

_BACKGROUND = 55.0  # autofluorescence and unspecific binding of a lymphocyte
_ELECTRONIC_NOISE = 38.0
_VARIANCE_PER_SIGNAL = 5.0  # photon counting, which spreads compensated negatives
_RESTING_CYTOKINE = 0.01  # of the stimulated response


@dataclass(frozen=True)
class InstrumentDrift:
    """How the instrument differs from its usual state.

    `gain` and `offset` go by marker, or by `FSC-A`, `FSC-H` and `SSC-A`. The file's matrix
    follows the gains, as it would after new controls. `spillover` is the share by which the true
    spillover exceeds the file's matrix, which leaves the sample undercompensated.
    """

    gain: Mapping[str, float] = field(default_factory=dict)
    offset: Mapping[str, float] = field(default_factory=dict)
    spillover: float = 0.0


@dataclass(frozen=True)
class Tube:
    """`cell_types` is the true type of each event, and `states` who truly has Ki-67, IFNg, etc."""

    sample: Sample
    cell_types: Labels
    states: Mapping[str, Mask]

    def of_type(self, *names: str) -> Mask:
        return np.isin(self.cell_types.codes, [TYPE_NAMES.index(name) for name in names])


def simulate_tube(
    donor: int = 1,
    *,
    seed: int = 0,
    events: int = 30_000,
    replicate: int = 0,
    extra_channels: int = 0,
    abundance: Mapping[str, float] | None = None,
    stimulated: bool = True,
    drift: InstrumentDrift | None = None,
    name: str | None = None,
) -> Tube:
    """Simulate one tube of raw, uncompensated events: 18 channels, plus `extra_channels`.

    `donor` and `seed` fix the composition and the staining; another `replicate` draws other
    events from them. `abundance` multiplies the share of any of the `TYPE_NAMES`: 0 removes it.
    """
    drift = drift or InstrumentDrift()
    stains = panel.stains(extra_channels)
    columns = (*SCATTER, *stains)
    _check_names(abundance or {}, TYPE_NAMES, "cell type")
    _check_names({**drift.gain, **drift.offset}, columns, "channel")
    cells = _Donor(donor, seed, extra_channels, abundance or {}, stimulated)
    gain = np.array([drift.gain.get(column, 1.0) for column in columns], np.float32)
    offset = np.array([drift.offset.get(column, 0.0) for column in columns], np.float32)
    nominal = panel.spillover_coefficients(extra_channels)
    actual = nominal + drift.spillover * (nominal - np.eye(len(stains)))

    random = np.random.default_rng([seed, donor, replicate, 1])
    values = np.empty((events, len(columns) + 1), np.float32)
    codes = np.empty(events, np.int32)
    states = np.empty((len(STATES), events), bool)
    for tile in tiles(events):
        codes[tile], states[:, tile], signal = cells.draw(tile.stop - tile.start, random)
        unsteady = max(0, min(tile.stop, int(events * UNSTEADY_SHARE)) - tile.start)
        signal[:unsteady] *= random.uniform(0.75, 1.0, (unsteady, 1))
        values[tile, :-1] = np.minimum(
            measure_signals(signal, actual, random) * gain + offset, TOP - 1
        )
    seconds = np.cumsum(random.exponential(1 / panel.EVENTS_PER_SECOND, events))
    values[:, -1] = np.floor(seconds / panel.TIMESTEP) * panel.TIMESTEP

    detectors = tuple(detector for detector, _, _ in stains.values())
    dye_gain = gain[len(SCATTER) :]
    recorded = (nominal * dye_gain / dye_gain[:, None]).round(5)
    channels = (
        *(parse_channel(scatter, top=TOP) for scatter in SCATTER),
        *(parse_channel(stain[0], marker, TOP) for marker, stain in stains.items()),
        parse_channel("Time"),
    )
    spillover = Spillover(detectors, detectors, tuple(map(tuple, recorded.tolist())))
    sample = Sample.from_array(name or f"donor_{donor:02}", channels, values, spillover=spillover)
    keywords = {"$CYT": "mudflow simulation", "$TIMESTEP": str(panel.TIMESTEP)}
    return Tube(
        replace(sample, keywords=keywords),
        Labels(TYPE_NAMES, codes),
        dict(zip(STATES, states, strict=True)),
    )


def _check_names(given: Mapping[str, float], known: tuple[str, ...], what: str) -> None:
    for name in given:
        if name not in known:
            raise InputError(f"There is no simulated {what} {name!r}. Choose from: {known}.")


def measure_signals(signal: Floats, spillover: Floats, random: np.random.Generator) -> Floats:
    light = signal[:, len(SCATTER) :] @ spillover.astype(np.float32)
    noise = np.sqrt(_VARIANCE_PER_SIGNAL * np.abs(light) + _ELECTRONIC_NOISE**2)
    signal[:, len(SCATTER) :] = light + noise * random.standard_normal(light.shape, np.float32)
    return signal


class _Donor:
    """Tables of what each cell type looks like in one donor, with a column per channel."""

    def __init__(
        self,
        donor: int,
        seed: int,
        extra_channels: int,
        abundance: Mapping[str, float],
        stimulated: bool,
    ) -> None:
        random = np.random.default_rng([seed, donor, 0])
        types = CELL_TYPES.values()
        shares = np.array([*(cell.share for cell in types), panel.DOUBLET_SHARE])
        shares *= random.lognormal(0, 0.28, len(shares))
        shares *= [abundance.get(name, 1.0) for name in TYPE_NAMES]
        self.shares = shares / shares.sum()

        self.state_shares = np.array([[cell.states.get(s, 0) for s in STATES] for cell in types])
        self.state_shares *= random.lognormal(0, 0.25, len(STATES))
        if not stimulated:
            self.state_shares[:, np.isin(list(STATES), CYTOKINES)] *= _RESTING_CYTOKINE

        levels = np.array(
            [
                [cell.forward, cell.forward, cell.side]
                + [cell.markers.get(marker, (0, 0)) for marker in panel.MARKERS]
                for cell in types
            ]
        )
        forward, side = random.lognormal(0, 0.06, 2)
        staining = random.lognormal(0, 0.22, len(panel.MARKERS))
        self.brightness = np.array([forward, forward, side, *staining])
        medians = levels[..., 0] * self.brightness * random.lognormal(0, 0.02, (len(types), 1))
        # A brighter stain also binds more where it should not.
        background = _BACKGROUND * staining * random.lognormal(0, 0.25, len(staining))
        background[np.isin(panel.MARKERS, panel.INTRACELLULAR)] *= 2.5

        # The extra markers tell cell types apart in the same way in every donor.
        extra = np.random.default_rng(0).choice([0, 0, 1_500, 9_000], (extra_channels, len(types)))
        self.medians = np.hstack([medians, extra.T]).astype(np.float32)
        self.deviations = np.hstack([levels[..., 1], np.full(extra.T.shape, 0.5)], dtype=np.float32)
        self.background = np.outer(
            [cell.autofluorescence for cell in types],
            [0] * len(SCATTER) + [*background] + [_BACKGROUND] * extra_channels,
        ).astype(np.float32)

    def draw(self, count: int, random: np.random.Generator) -> tuple[Integers, Mask, Floats]:
        """Each event's type, `(states, events)`, and its light before the instrument sees it."""
        codes = random.choice(len(TYPE_NAMES), count, p=self.shares)
        doublets = np.flatnonzero(codes == TYPE_NAMES.index(panel.DOUBLET))
        whole = self.shares[:-1] * [name != "debris" for name in CELL_TYPES]
        pairs = random.choice(len(whole), (2, len(doublets)), p=whole / whole.sum())
        first = codes.copy()
        first[doublets] = pairs[0]
        states, signal = self._cells(first, random)
        _, partner = self._cells(pairs[1], random)
        # Two cells in a row add up in a pulse's area, but hardly in its height.
        heights = np.stack([signal[doublets, 1], partner[:, 1]])
        signal[doublets] += partner
        signal[doublets, 1] = heights.max(0) + random.uniform(0, 0.4, len(doublets)) * heights.min(
            0
        )
        return codes, states, signal

    def _cells(self, codes: Integers, random: np.random.Generator) -> tuple[Mask, Floats]:
        count = len(codes)
        size = random.standard_normal(count, np.float32)
        spread = random.standard_normal((count, self.medians.shape[1]), np.float32)
        height = 0.82 * np.exp(0.03 * spread[:, 1])
        spread = 0.95 * spread + 0.3 * size[:, None]
        spread[:, :2] = size[:, None]
        # Real stains have a dim tail, which keeps the valleys between clouds from being empty.
        stained = spread[:, len(SCATTER) :]
        stained -= 0.5 * np.maximum(-stained - 1, 0) ** 2 + np.maximum(-stained - 1.5, 0)
        signal = self.medians[codes] * np.exp(self.deviations[codes] * spread)
        signal[:, 1] *= height
        stickiness = 0.5 * random.standard_normal(spread.shape, np.float32) + 0.3 * size[:, None]
        signal += self.background[codes] * np.exp(stickiness)

        # Cells that make one cytokine tend to make the other.
        chance = random.random((len(STATES), count))
        linked = random.random(count) < 0.6
        one, other = (list(STATES).index(cytokine) for cytokine in CYTOKINES)
        chance[other, linked] = chance[one, linked]
        states: Mask = chance < self.state_shares[codes].T
        for active, (marker, (median, deviation)) in zip(states, STATES.items(), strict=True):
            column = len(SCATTER) + panel.MARKERS.index(marker)
            level = median * self.brightness[column]
            signal[active, column] += level * random.lognormal(0, deviation, active.sum())
        return states, signal
