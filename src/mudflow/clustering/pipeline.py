"""`cluster`: populations without labels, shared by any number of samples."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mudflow.clustering.describe import describe
from mudflow.clustering.methods import DEFAULT_CLUSTER_METHOD, cluster_method
from mudflow.clustering.outcome import Clustering, Member
from mudflow.clustering.partition import MOST_EVENTS, Partition
from mudflow.clustering.reading import Reader
from mudflow.core.arrays import Floats, Integers
from mudflow.core.errors import InputError
from mudflow.core.progress import Progress, silent
from mudflow.core.sample import take_rows
from mudflow.core.sampling import even_shares, random_events
from mudflow.core.text import counted, listed
from mudflow.formats.matrix_choice import read_compensation
from mudflow.formats.panel_file import read_panel
from mudflow.preprocess.value_profile import (
    ValueProfile,
    check_same_scale,
    profile_values,
)
from mudflow.study.failures import FailedSamples
from mudflow.study.reading import find_gated_sources
from mudflow.study.sheet_rows import read_sheet
from mudflow.study.sources import PathLike, Source, as_list
from mudflow.study.study import ChannelChoices

MOST_CLUSTERS = 200
FEWEST_EVENTS = 20


def cluster(
    inputs: Any,
    method: str = DEFAULT_CLUSTER_METHOD,
    *,
    clusters: int | None = None,
    settings: Mapping[str, Any] | None = None,
    channels: Sequence[str] = (),
    exclude: Sequence[str] = (),
    scale: str = "auto",
    root: str | None = None,
    gates: PathLike | None = None,
    max_events: int = MOST_EVENTS,
    seed: int = 0,
    samples: PathLike | None = None,
    group: str | None = None,
    channel_map: Mapping[str, str] | None = None,
    compensation: Any = None,
    panel: Any = None,
    progress: Progress = silent,
) -> Clustering:
    """Cluster events without labels. All the samples share one set of clusters.

    A sample that cannot be used is left out, and is listed in `Clustering.failures`.

    Parameters
    ----------
    inputs : path, Sample, DataFrame, AnnData or list
        Files, folders, a workspace, samples, DataFrames or AnnData: one, or a list.
    method : str
        One of those in docs/methods.md. Each one's module lists its own `settings`.
    clusters : int, optional
        How many to make, for a method that takes a number.
    channels : list of str, optional
        Cluster on these, in place of every stain with forward and side scatter.
    exclude : list of str, optional
        Samples (wildcards allowed) or channels to leave out.
    root : str, optional
        Cluster only the events in this gate, of a workspace among the inputs or of `gates`.
    max_events : int
        Past this many, events take the cluster of their nearest clustered event.
    scale, samples, group, channel_map, compensation, panel
        As in `read_study`.

    Returns
    -------
    Clustering

    Examples
    --------
    >>> found = mudflow.cluster("tubes/ann_drug.fcs", "ward", clusters=3)
    >>> found.table()["cluster"].tolist()
    [1, 2, 3]
    """
    _check(method, clusters, settings or {}, max_events, seed)
    sheet = read_sheet(samples)
    sources, notes = find_gated_sources(
        inputs, gates, group, (samples, compensation, panel), damaged=True
    )
    sources, excluded = _chosen(sources, as_list(exclude), notes)
    if channels and excluded:
        raise InputError(f"--exclude: no sample is called {listed(excluded)}.")
    matrix = read_compensation(compensation)
    choices = ChannelChoices(
        tuple(as_list(channels)), excluded, scale, channel_map or {}, matrix, read_panel(panel)
    )
    pool = _Pool(progress)
    opening = pool.tracked("Opening", sources)
    parts = pool.failed.samples_in(opening, sheet, notes)
    if not parts:
        raise pool.failed.refusal()
    notes += choices.panel.check(part.read().channels for part in parts)
    reader = Reader.of(parts, choices, root, gates)
    members, scaled = pool.draw(reader, parts, max_events, seed)

    task = f"Clustering with {method}"
    progress(task, 0, 1)
    partition = Partition.find(
        scaled, reader.axes, reader.channels, method,
        clusters=clusters, seed=seed, settings=settings,
    )  # fmt: skip
    notes += partition.notes
    if (found := int(partition.numbers.max())) > MOST_CLUSTERS:
        notes.append(
            f"{method} made {found:,} clusters. The {MOST_CLUSTERS} largest are kept, and the "
            "events of the others are in no cluster."
        )
        numbers = np.where(partition.numbers > MOST_CLUSTERS, 0, partition.numbers)
        partition = replace(partition, numbers=numbers)
    if (total := sum(each.within for each in members)) > max_events:
        notes.append(
            f"Clusters were found among {len(scaled):,} of the {total:,} events, drawn at random "
            "and evenly from the samples. Each other event joined the cluster of the nearest of "
            "those. --max-events draws more."
        )
    described = describe(partition, reader.channels)
    progress(task, 1, 1)
    used = {
        "method": method,
        "clusters": clusters,
        "method_settings": dict(settings or {}),
        "root": root,
        "scale": scale,
        "max_events": max_events,
        "seed": seed,
        "channel_map": dict(choices.channel_map),
        "compensation": matrix,
        "panel": choices.panel,
    }
    names, failures = pool.failed.named([each.source for each in members])
    return Clustering(
        samples=names,
        settings=used,
        notes=tuple(notes),
        failed=failures,
        reader=reader,
        members=members,
        partition=partition,
        clusters=described,
    )


def _check(
    method: str, clusters: int | None, settings: Mapping[str, Any], max_events: int, seed: int
) -> None:
    """Before any file is read."""
    for wrong, message in (
        (
            not cluster_method(method).takes_count and clusters is not None,
            f"{method} finds the number of clusters by itself. Leave out --clusters.",
        ),
        (
            clusters is not None and not 1 <= clusters <= MOST_CLUSTERS,
            f"--clusters must be from 1 to {MOST_CLUSTERS}.",
        ),
        (
            settings.keys() & {"method", "clusters", "seed", "values"},
            "--set is for a method's own settings. Use --method, --clusters or --seed.",
        ),
        (max_events < 1_000, "--max-events must be at least 1000."),
        (not 0 <= seed < 2**31, f"--seed must be from 0 to {2**31 - 1}."),
    ):
        if wrong:
            raise InputError(message)


def _chosen(
    sources: list[Source], exclude: Sequence[str], notes: list[str]
) -> tuple[list[Source], tuple[str, ...]]:
    """The samples to cluster, and the excluded names that must be channels."""
    channels = tuple(name for name in exclude if not any(s.is_called(name) for s in sources))
    kept = [source for source in sources if not any(map(source.is_called, exclude))]
    if not kept:
        raise InputError("--exclude leaves out every sample.")
    controls = [source for source in kept if source.entry and source.entry.control]
    if 0 < len(controls) < len(kept):
        notes.append(f"Left out as controls: {listed(source.file_name for source in controls)}.")
        kept = [source for source in kept if not (source.entry and source.entry.control)]
    return kept, channels


@dataclass
class _Pool:
    """Reads one sample at a time. One that cannot be used does not stop the others."""

    progress: Progress
    failed: FailedSamples = field(default_factory=FailedSamples)

    def draw(
        self, reader: Reader, sources: Sequence[Source], most: int, seed: int
    ) -> tuple[tuple[Member, ...], Floats]:
        sized: list[tuple[Source, int]] = []
        for source in self.tracked("Counting events", sources):
            with self.failed.attempt(source):
                sized.append((source, int(reader.open(source).inside.sum())))
        shares = even_shares([count for _, count in sized], most)
        members, parts = [], []
        profile: ValueProfile | None = None
        for at, source in enumerate(self.tracked("Drawing events", [each for each, _ in sized])):
            with self.failed.attempt(source):
                prepared, _, inside = reader.open(source)
                events: Integers = np.flatnonzero(inside)
                events = events[random_events(len(events), shares[at], seed)]
                rows = take_rows(prepared.sample, events)
                projection = prepared.projection(reader.axes)
                unscaled = projection.unscaled(rows)
                profile = _on_one_scale(profile, unscaled, source)
                values = projection.to_scales(unscaled).T
                finite = np.isfinite(values).all(axis=1)
                members.append(Member(source, events[finite], sized[at][1]))
                parts.append(values[finite])
        if not members:
            raise self.failed.refusal()
        if (count := sum(map(len, parts))) < FEWEST_EVENTS:
            raise InputError(
                f"There {'is' if count == 1 else 'are'} only {counted(count, 'complete event')} to "
                f"cluster. Give at least {FEWEST_EVENTS}, or --exclude a channel that is empty."
            )
        return tuple(members), np.ascontiguousarray(np.concatenate(parts), np.float32)

    def tracked(self, task: str, sources: Sequence[Source]) -> Iterator[Source]:
        for done, source in enumerate(sources):
            self.progress(task, done, len(sources))
            yield source
        self.progress(task, len(sources), len(sources))


def _on_one_scale(profile: ValueProfile | None, unscaled: Floats, source: Source) -> ValueProfile:
    """The profile of the fullest sample so far, if this one is on the same scale."""
    if profile:
        try:
            check_same_scale(profile, unscaled, source.file_name)
        except InputError:
            raise InputError(
                f"{source.file_name} is on another scale than the samples before it. "
                "Export every sample the same way."
            ) from None
    own = profile_values(unscaled)
    return profile if profile and profile.event_count >= own.event_count else own
