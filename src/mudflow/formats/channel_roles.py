"""Roles that a channel's name does not give away, judged from its values and its neighbours."""

import re
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from mudflow.core.arrays import Floats
from mudflow.core.channels import Channel, Role, role_of
from mudflow.core.sample import Sample
from mudflow.preprocess.auto_scale import are_counts
from mudflow.preprocess.markers import antigen
from mudflow.preprocess.value_profile import HIGHEST_COMPACT

_FEWEST_EVENTS = 300  # fewer do not show the shape of a distribution
_MOST_CODES = 32  # even a blank detector's noise takes more values than this
_RISING_SHARE = 0.98  # the other steps are where a clock wraps round, or files were joined
_EVEN_SPREAD = 2.0  # Kolmogorov-Smirnov: evenly spread values exceed it once in 1,500 times
_STEADY = 0.1  # a bell curve scores 0.2
_RAW_REACH = 1_000  # a stain that reaches this has not been transformed
_MASS_CYTOMETER = re.compile(r"cytof|helios|hyperion|dvs ?sciences", re.IGNORECASE)
_NAMED_AS_STAIN = re.compile(r"(cd|fl)\d.*|.*[-. ][ah]", re.IGNORECASE)


def judged_channels(sample: Sample, rows: Floats) -> tuple[Channel, ...]:
    """The sample's channels, where `rows` are some of its events, in order."""
    channels = list(sample.channels)
    stains = [at for at, channel in enumerate(channels) if channel.stained]
    unsure = [at for at in stains if not _is_surely_a_stain(channels[at], sample)]
    has_scatter = any(channel.role == Role.SCATTER for channel in channels)
    # With nothing that is known to measure cells, there is nothing to tell the others from.
    if len(rows) >= _FEWEST_EVENTS and unsure and (has_scatter or unsure != stains):
        values = rows[:, stains].T
        raw = bool(np.median(np.nan_to_num(values).max(axis=1)) > _RAW_REACH)
        counts = are_counts(values)
        roles = {
            at: role
            for at in unsure
            if (role := _role_by_values(rows[:, at], among_raw=raw, among_counts=counts))
        }
        if len(roles) < len(stains):
            for at, role in roles.items():
                channels[at] = replace(channels[at], role=role)
    if _is_mass_cytometry(sample, channels, rows):
        channels = [replace(c, role=Role.MASS) if c.stained else c for c in channels]
    return tuple(channels)


def _is_surely_a_stain(channel: Channel, sample: Sample) -> bool:
    in_matrix = sample.spillover is not None and channel.detector in sample.spillover.detectors
    marked = bool(antigen(channel)) and role_of(channel.marker) in (Role.FLUORESCENCE, Role.MASS)
    named = channel.role == Role.MASS or bool(_NAMED_AS_STAIN.fullmatch(channel.detector))
    return in_matrix or marked or named or channel.compensated


def _role_by_values(values: Floats, *, among_raw: bool, among_counts: bool) -> Role | None:
    if not np.isfinite(values).all():
        return None
    whole, levels = bool((values == np.rint(values)).all()), len(np.unique(values))
    if levels == 1:
        return None
    steps = np.diff(values)
    rising = (steps > 0).sum() >= _RISING_SHARE * np.count_nonzero(steps)
    # A table may be sorted by a stain, but that does not rise at a steady rate.
    if rising and (whole or _unevenness(values) < _STEADY):
        return Role.BOOKKEEPING
    if whole and levels <= _MOST_CODES and not among_counts:
        return Role.BOOKKEEPING
    if whole and _unevenness(values) < _EVEN_SPREAD / np.sqrt(len(values)) + 1 / levels:
        return Role.BOOKKEEPING
    if among_raw and not whole and np.abs(values).max() <= 1:  # a ratio or a shape
        return Role.INSTRUMENT
    return None


def _unevenness(values: Floats) -> float:
    """The largest gap between their distribution and an even one, from 0 to 1."""
    ordered = np.sort(values).astype(np.float64)
    shares = (ordered - ordered[0]) / (ordered[-1] - ordered[0])
    return float(np.abs(shares - np.linspace(0, 1, len(shares))).max())


def _is_mass_cytometry(sample: Sample, channels: Sequence[Channel], rows: Floats) -> bool:
    """No instrument measures both light and mass."""
    roles = [channel.role for channel in channels]
    if Role.SCATTER in roles:
        return False
    if roles.count(Role.MASS) >= max(1, roles.count(Role.FLUORESCENCE)):
        return True
    if _MASS_CYTOMETER.search(sample.keywords.get("$CYT", "")):
        return True
    stains = rows[:, [channel.stained for channel in channels]].T
    raw = len(rows) >= _FEWEST_EVENTS and bool((stains > HIGHEST_COMPACT).any())
    return raw and sample.spillover is None and are_counts(stains)
