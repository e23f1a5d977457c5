"""Reading a study: finding its samples and where their labels come from."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mudflow.core.channels import name_key
from mudflow.core.errors import InputError
from mudflow.core.limits import MAX_LEARNED_POPULATIONS
from mudflow.core.membership import Labels, Membership
from mudflow.core.sample import Sample
from mudflow.core.spilling import SpilledArray
from mudflow.core.text import counted, listed, unique_names
from mudflow.core.tree import ROOT, UNASSIGNED, UNGATED, PopulationPath, PopulationTree, path_text
from mudflow.formats.archive import is_archive
from mudflow.formats.gatingml import gatingml_file, read_gatingml
from mudflow.formats.matrix_choice import read_compensation
from mudflow.formats.panel_file import read_panel
from mudflow.formats.population_files import group_population_files, merge_study
from mudflow.formats.read import find_files, is_workspace, natural_order
from mudflow.formats.sample_sheet import SampleSheet, read_tree
from mudflow.gates.apply import apply_gating
from mudflow.gates.gating import Gating, on_detectors
from mudflow.preprocess.compensation import chosen_matrix
from mudflow.preprocess.markers import antigen
from mudflow.preprocess.matching import channels_called
from mudflow.study.shared_tree import with_one_tree
from mudflow.study.sheet_rows import read_sheet, with_sheet_rows
from mudflow.study.sources import (
    PathLike,
    Source,
    as_list,
    find_sources,
)
from mudflow.study.study import ChannelChoices, Study, StudySample

Parents = Callable[[Sequence[str]], Mapping[str, PopulationPath]] | None


def read_study(
    inputs: Any,
    *,
    gates: PathLike | None = None,
    label_column: str | None = None,
    pattern: str | None = None,
    tree: PathLike | None = None,
    assay: Any = None,
    samples: PathLike | None = None,
    root: str | None = None,
    populations: Sequence[str] = (),
    channels: Sequence[str] = (),
    group: str | None = None,
    exclude: Sequence[str] = (),
    keep_controls: bool = False,
    scale: str = "auto",
    channel_map: Mapping[str, str] | None = None,
    compensation: Any = None,
    panel: Any = None,
) -> Study:
    """Read manually gated samples.

    Parameters
    ----------
    inputs : path, Sample, DataFrame, AnnData or list
        A workspace, event file, folder, `Sample`, DataFrame or AnnData, or a list of them.
    gates : path, optional
        A workspace, a Gating-ML file, or a folder with a Gating-ML file for each sample.
    label_column : str, optional
        The column that holds each event's population, in place of gates.
    pattern : str, optional
        How the names of per-population files read, such as `export_{sample}_{population}`.
    tree : path, optional
        A table of `population` and `parent`, which gives flat labels their parents.
    assay : str or path, optional
        "lst" or an assay file, to take those parents from instead.
    samples : path, optional
        A sample sheet, joined on the file name.
    root, populations
        Learn only these populations (by default the leaves), directly under root.
    channels : list of str, optional
        Classify on these channels, in place of those that the gates use.
    group : str, optional
        Use only this group of the workspace.
    exclude : list of str, optional
        Samples (wildcards allowed), populations or channels to leave out.
    keep_controls : bool
        Keep compensation controls, unstained tubes and FMO tubes.
    scale : str
        "auto", "none", "logicle" or "arcsinh", for channels that no workspace gives a scale.
    panel : path, optional
        A table of `channel`, and any of `marker`, `role`, `scale` and `cofactor`.
    channel_map, compensation
        As for `Model.gate`.

    Returns
    -------
    Study

    Examples
    --------
    >>> study = mudflow.read_study("gates.wsp")
    >>> list(study.tree)
    [('T',), ('B',)]
    """
    if sum(given is not None for given in (gates, label_column, pattern)) > 1:
        raise InputError("Give only one of --gates, --label-column and --pattern.")
    choices = ChannelChoices(
        tuple(as_list(channels)),
        (),
        scale,
        channel_map or {},
        read_compensation(compensation),
        read_panel(panel),
    )
    sheet = read_sheet(samples)
    if assay:
        from mudflow.assay import load_assay

        assay = load_assay(assay)
    parents: Parents = partial(_parents_in, Path(tree)) if tree else assay and assay.tree
    sources, notes = find_gated_sources(
        inputs,
        gates,
        group,
        (samples, tree, compensation, panel),
        label_column is None and not pattern,
    )
    unused = [name for name in as_list(exclude) if not any(s.is_called(name) for s in sources)]
    sources = [s for s in sources if not any(s.is_called(name) for name in as_list(exclude))]
    if not sources:
        raise InputError("--exclude leaves out every sample.")

    if label_column is not None:
        found, paths = _from_label_column(sources, label_column, parents, notes)
    elif gates or any(source.entry for source in sources):
        if tree:
            raise InputError("--tree is for flat labels. These gates have a tree of their own.")
        found = _usable(with_gates(sources, gates, choices), keep_controls, notes)
        paths = [path for each in found if each.gating for path in each.gating.definitions]
    else:
        found, paths = _from_population_files(sources, pattern, sheet, parents, notes)

    found = _with_events(found, notes)
    notes += choices.panel.check(each.sample.channels for each in found)
    found = [replace(each, sample=choices.panel.applied(each.sample)) for each in found]
    joined = with_sheet_rows([each.source for each in found], sheet, notes)
    names = unique_names(each.name for each in found)
    found = [
        replace(each, source=replace(source, name=name))
        for each, source, name in zip(found, joined, names, strict=True)
    ]
    study = Study(tuple(found), PopulationTree(paths), choices=choices)
    if study.has_gates:
        study = with_one_tree(study)
        notes += _panel_notes(study)
    whole, excluded_channels = _excluding(study.tree, found, unused)
    if not 0 < len(whole) <= MAX_LEARNED_POPULATIONS:
        raise InputError(
            f"{listed((each.sample.source for each in found), 3)}: the labels give "
            f"{counted(len(whole), 'population')}. There must be 1 to {MAX_LEARNED_POPULATIONS:,}."
        )
    kept, flattened = _leaves_only(whole, root, as_list(populations))
    choices = replace(choices, excluded=excluded_channels)
    return replace(
        study, tree=kept, flattened=flattened, choices=choices, notes=tuple(dict.fromkeys(notes))
    )


def _panel_notes(study: Study) -> Iterator[str]:
    """What was made of the samples that are stained otherwise than most."""
    concerned: dict[str, list[str]] = {}
    for each in study.samples:
        shared, lacking = study.channels_of(each), study.lacking(each)
        facts = [
            f"{own.title} is taken for {usual.title}"
            for own in study.offered(each)
            if (usual := shared[own.detector]).title != usual.marker and antigen(own)
            if name_key(own.detector) != name_key(usual.detector) or antigen(own) != antigen(usual)
        ]
        if lacking:
            names = listed(path_text(path) for path in study.tree if path in lacking)
            facts.append(f"a stain is missing for {names}")
        if each.skipped:
            names = listed(map(path_text, each.skipped))
            facts.append(f"the gates that were drawn without {names} count as lying under it")
        if facts:
            concerned.setdefault("; ".join(facts), []).append(each.name)
    return (f"In {listed(names, 4)}: {facts}." for facts, names in concerned.items())


def find_gated_sources(
    inputs: Any,
    gates: PathLike | None,
    group: str | None,
    ignore: Iterable[Any] = (),
    workspaces: bool = True,
    damaged: bool = False,
) -> tuple[list[Source], list[str]]:
    """`find_sources`, where `gates` takes the place of any workspace among the inputs."""
    if gates is None:
        return find_sources(
            inputs, group=group, workspaces=workspaces, ignore=ignore, damaged=damaged
        )
    sources, _ = find_sources(inputs, workspaces=False, ignore=(gates, *ignore))
    if is_archive(Path(gates)):
        if not (inside := list(filter(is_workspace, find_files([Path(gates)])))):
            raise InputError(f"{Path(gates).name} holds no workspace. Give a file of gates.")
        return find_sources([*inside, *(source.path or source for source in sources)], group=group)
    if not is_workspace(Path(gates)):
        return find_sources(sources, group=group)
    return find_sources([gates, *(source.path or source for source in sources)], group=group)


def with_gates(
    sources: Sequence[Source], gates: PathLike | None, choices: ChannelChoices
) -> list[tuple[Source, Gating | None]]:
    """Each source, read if it has drawn gates, beside them."""
    own_files = _gatingml_files(Path(gates), sources) if gates and Path(gates).is_dir() else {}
    is_gatingml = gates and not (own_files or is_workspace(Path(gates)) or is_archive(Path(gates)))
    shared = read_gatingml(Path(gates)) if gates and is_gatingml else None
    pairs: list[tuple[Source, Gating | None]] = []
    for source in sources:
        gating = source.entry.gating if source.entry else None
        if document := read_gatingml(own) if (own := own_files.get(source.name)) else shared:
            source = replace(source, origin=source.read())
            gating = document.gating_for(source.origin)
        if gating and choices.compensation is not None:
            gating = replace(gating, spillover=chosen_matrix(source.read(), choices.compensation))
        if gating and choices.channel_map:
            gating = _on_renamed_channels(gating, source.read(), choices.channel_map)
        pairs.append((source, gating))
    return pairs


def _gatingml_files(folder: Path, sources: Sequence[Source]) -> dict[str, Path]:
    files = {each.name: gatingml_file(folder, each.name) for each in sources}
    found = {name: file for name, file in files.items() if file.is_file()}
    if not found:
        raise InputError(
            f"--gates: the folder {folder} has no Gating-ML file that is named after one of the "
            f"samples, such as {next(iter(files.values())).name}."
        )
    if len([each for each in sources if each.name in found]) > len(found):
        raise InputError(f"--gates: several samples have one name, so {folder} fits neither.")
    return found


def _on_renamed_channels(gating: Gating, sample: Sample, channel_map: Mapping[str, str]) -> Gating:
    """Point gates that are drawn on a channel the file lacks at the one that took its place."""
    names = {
        name_key(drawn_on): found[0].detector
        for drawn_on, given in channel_map.items()
        if not channels_called(drawn_on, sample.channels)
        if (found := channels_called(given, sample.channels))
    }
    definitions = {path: on_detectors(each, names) for path, each in gating.definitions.items()}
    return replace(gating, definitions=definitions)


def _usable(
    pairs: Sequence[tuple[Source, Gating | None]], keep_controls: bool, notes: list[str]
) -> list[StudySample]:
    found, left_out = [], dict[str, list[str]]()
    some_own = any(gating and gating.definitions and not gating.borrowed for _, gating in pairs)
    for source, gating in pairs:
        control = source.entry and not keep_controls and source.entry.control
        if control or gating is None or not gating.definitions or (gating.borrowed and some_own):
            lack = "no gates of its own" if gating and gating.definitions else "no gates"
            reason = control or (lack if gating else "not in the workspace")
            left_out.setdefault(reason, []).append(source.file_name)
            continue
        sample = source.read()
        found.append(StudySample(source, sample, partial(apply_gating, sample, gating), gating))
        notes += gating.notes
    reasons = [f"{listed(names)} ({reason.rstrip('.')})" for reason, names in left_out.items()]
    if not found:
        workspaces = listed(dict.fromkeys(s.workspace.name for s, _ in pairs if s.workspace))
        raise InputError(
            f"{workspaces} has no gated sample to learn from: {'; '.join(reasons)}. Draw gates "
            "on at least one sample and save the workspace. --keep-controls admits controls."
        )
    notes += [f"Left out of training: {reason}." for reason in reasons]
    return found


def _with_events(found: Sequence[StudySample], notes: list[str]) -> list[StudySample]:
    filled = [each for each in found if each.sample.event_count]
    if empty := listed(each.sample.source for each in found if not each.sample.event_count):
        if not filled:
            raise InputError(f"There are no events in {empty}. Give samples that hold some.")
        notes.append(f"Left out of training: {empty} (no events).")
    return filled


def _from_label_column(
    sources: Sequence[Source], column: str, parents: Parents, notes: list[str]
) -> tuple[list[StudySample], list[PopulationPath]]:
    parts, blanks = [], 0
    for source in sources:
        for part, labels in source.split(column):
            assert labels is not None
            parts.append((part, labels.names, SpilledArray(labels.codes.astype(np.int16))))
            blanks += int((labels.codes < 0).sum())
    names = {name for _, own, _ in parts for name in own}
    # Where background has a name, an empty cell can only mean that nobody decided.
    blank_is_unknown = UNGATED in names
    if blanks:
        fate = "left out of training" if blank_is_unknown else "taken as background"
        notes.append(f"{counted(blanks, 'event')} with an empty {column!r} cell: {fate}.")
    names -= {UNGATED, UNASSIGNED}
    placed = parents(sorted(names, key=natural_order)) if parents else {}
    paths = {name: path for name, path in placed.items() if name in names}
    paths |= {name: (name,) for name in sorted(names - paths.keys(), key=natural_order)}
    found = [
        StudySample(
            part, part.origin, partial(_label_membership, own, codes, paths, blank_is_unknown)
        )
        for part, own, codes in parts
    ]
    return found, list(paths.values())


def _parents_in(tree: Path, labels: Sequence[str]) -> dict[str, PopulationPath]:
    paths = read_tree(tree)
    if not paths.keys() & labels:
        raise InputError(f"--tree: {tree.name} names none of the labels ({listed(labels)}).")
    return paths


def _label_membership(
    names: Sequence[str],
    codes: SpilledArray,
    paths: Mapping[str, PopulationPath],
    blank_is_unknown: bool,
) -> Membership:
    tree, labels = PopulationTree(paths.values()), Labels(tuple(names), codes.load())
    masks = {path: np.zeros(len(labels.codes), bool) for path in tree}
    unknown = (labels.codes < 0) & blank_is_unknown
    for code, name in enumerate(labels.names):
        events, path = labels.codes == code, paths.get(name, ROOT)
        for depth in range(len(path)):
            masks[path[: depth + 1]] |= events
        if name == UNASSIGNED:
            unknown |= events
    return Membership(
        masks, {}, dict.fromkeys(tree.children(ROOT), unknown) if unknown.any() else {}
    )


def _from_population_files(
    sources: Sequence[Source],
    pattern: str | None,
    sheet: SampleSheet | None,
    parents: Parents,
    notes: list[str],
) -> tuple[list[StudySample], list[PopulationPath]]:
    others = "Labels can come from a workspace that lists the files, --gates or --label-column."
    paths = [source.path for source in sources if source.path]
    if len(paths) < max(2, len(sources)):
        raise InputError(f"Nothing says how {sources[0].file_name} was gated. {others}")
    try:
        files = group_population_files(paths, pattern=pattern, sheet=sheet)
    except InputError as error:
        raise InputError(f"{error.message}\nIf these are whole samples: {others}") from None
    notes.append(
        "Each file was read as one population of one sample (change this with --pattern):\n"
        + "\n".join(f"  {f.path.name}: sample {f.sample}, population {f.population}" for f in files)
    )
    merged = merge_study(files, parents([f.population for f in files]) if parents else None)

    memberships = (labelled() for _, labelled in merged)
    found = dict.fromkeys(path for each in memberships for path in (*each.masks, *each.unavailable))
    samples = [StudySample(Source(each.name, each), each, labelled) for each, labelled in merged]
    return samples, list(found)


def _excluding(
    tree: PopulationTree, found: Sequence[StudySample], names: Sequence[str]
) -> tuple[PopulationTree, tuple[str, ...]]:
    """The tree without the populations named, and the names that are channels instead."""
    dropped, channels = set(), []
    for name in names:
        texts = [(path, text) for path in tree for text in (path[-1], path_text(path))]
        # Case counts where it tells populations apart.
        populations = {path for path, text in texts if text == name or fnmatchcase(text, name)} or {
            path for path, text in texts if fnmatchcase(text.casefold(), name.casefold())
        }
        dropped |= populations
        if not populations:
            if not any(channels_called(name, each.sample.channels) for each in found):
                raise InputError(f"--exclude: no sample, population or channel is called {name!r}.")
            if any(each.gating for each in found):
                raise InputError(f"--exclude: {name} is a channel. With gates, use --channels.")
            channels.append(name)
    dropped |= {below for path in dropped for below in tree.descendants(path)}
    return PopulationTree(path for path in tree if path not in dropped), tuple(channels)


def _leaves_only(
    tree: PopulationTree, root: str | None, populations: Sequence[str]
) -> tuple[PopulationTree, dict[PopulationPath, PopulationPath]]:
    """The chosen populations as one level under the root, and where each of them came from."""
    if root is None and not populations:
        return tree, {}
    top = ROOT if root is None else tree.find(root)
    below = PopulationTree(tree.descendants(top))
    chosen = list(dict.fromkeys(map(below.find, populations))) or list(tree.leaves(top))
    if not chosen or any(len(path) <= len(top) for path in chosen):
        raise InputError(f"--root and --populations: nothing chosen lies under {path_text(top)}.")

    def flat_path(path: PopulationPath) -> PopulationPath:
        """A name that repeats takes on as many of its parents' names as set it apart."""
        for length in range(1, len(path) - len(top)):
            flat = (*top, path_text(path[-length:]))
            if flat not in tree and sum(other[-length:] == path[-length:] for other in chosen) == 1:
                return flat
        return (*top, path_text(path[len(top) :]))

    flattened = {flat_path(path): path for path in chosen}
    return PopulationTree(flattened), flattened
