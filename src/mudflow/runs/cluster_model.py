"""`train --add CLUSTERS`: a first model, from the clusters that a user has named."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import msgspec
import numpy as np

from mudflow.core.arrays import Mask
from mudflow.core.errors import InputError
from mudflow.core.membership import Membership
from mudflow.core.progress import Progress
from mudflow.core.tree import PopulationPath, PopulationTree
from mudflow.discovery.examples import numbers_by_name
from mudflow.discovery.learning import with_suggested_gates
from mudflow.gates.gating import Gating
from mudflow.model.model import Model
from mudflow.model.result import flag_columns
from mudflow.preprocess.channel_sheet import ChannelSheet
from mudflow.preprocess.compensation import CompensationChoice
from mudflow.result_store.folder import read_run
from mudflow.result_store.stored import Stored
from mudflow.runs.cluster import COMMAND, channels_titled
from mudflow.study.study import ChannelChoices, Study, StudySample
from mudflow.training.fit import train


def model_of_clusters(
    stored: Sequence[Stored],
    names: Mapping[int, str],
    as_gates: bool,
    seed: int,
    progress: Progress,
) -> Model:
    """Clusters that have no name are background. A `--root` gate is learned as their parent."""
    run = read_run(folder := stored[0].folder)
    if run.get("command") != COMMAND:
        raise InputError(
            f"{folder} was made with a model, and can only extend that. Train from it."
        )
    if not names:
        raise InputError("Say which clusters to learn, by number: --name '1,13=Neutrophils'.")
    clusters = [each.column(["cluster"]) for each in stored]
    root = tuple(run.get("root", ()))
    numbers = {(*root, name): own for name, own in numbers_by_name(names, clusters).items()}
    inputs, samples = [each.reopen() for each in stored], []
    for each, given in zip(stored, inputs, strict=True):
        sample = (each.record.panel or ChannelSheet()).applied(given.source.read())
        gating = Gating({}, each.record.matrix) if each.record.matrix else None
        samples.append(
            StudySample(given.source, sample, partial(_labels, each, root, numbers), gating)
        )
    tree = PopulationTree(numbers)
    study = Study(tuple(samples), tree, choices=_choices(run, stored[0]))
    model = train(study, seed=seed, progress=progress)
    return with_suggested_gates(model, inputs, clusters, numbers, as_gates=as_gates, seed=seed)


def _labels(
    stored: Stored, root: PopulationPath, numbers: Mapping[PopulationPath, list[int]]
) -> Membership:
    above, clusters = PopulationTree([root]), stored.column(["cluster"])
    columns = zip(above, flag_columns(above), strict=True)
    masks: dict[PopulationPath, Mask] = {path: stored.column([name]) for path, name in columns}
    return Membership(masks | {path: np.isin(clusters, own) for path, own in numbers.items()})


def _choices(run: Mapping[str, Any], first: Stored) -> ChannelChoices:
    """The channels that were clustered on, and those of the root's gates, read as they were."""
    settings = run["settings"]
    titles = [each["channel"] for each in run["channels"]] + run.get("root_channels", [])
    channels = (each.detector for each in channels_titled(titles, first, first.source().read()))
    # Without a record of the root's channels, every channel may be needed to find it.
    whole = settings["root"] and "root" not in run
    return ChannelChoices(
        channels=() if whole else tuple(dict.fromkeys(channels)),
        scale=settings["scale"],
        channel_map=settings["channel_map"],
        compensation=msgspec.convert(settings["compensation"], CompensationChoice | None),
        panel=first.record.panel or ChannelSheet(),
    )
