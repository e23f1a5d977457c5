"""Training a model on a study."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
import numpy as np

from mudflow.classify import DEFAULT_METHOD, classifier_type
from mudflow.classify.contract import Settings
from mudflow.core.errors import ChannelError, InputError
from mudflow.core.parallel import map_threads
from mudflow.core.progress import Progress, map_tracked, silent
from mudflow.core.text import counted, listed
from mudflow.core.tree import PopulationPath, path_text
from mudflow.gates.gating import Gate
from mudflow.model.model import Model, Population
from mudflow.model.result import Result
from mudflow.model.scores import Score, compare, mean_f1
from mudflow.predict.sequence import Decider, GatingSequence
from mudflow.predict.steps import Learned, Timed, decided_by
from mudflow.preprocess.panel import Panel
from mudflow.preprocess.value_profile import check_same_scale, profile_values
from mudflow.study.study import Study, StudySample
from mudflow.training.baseline import learn_baseline
from mudflow.training.deciders import fit_decider
from mudflow.training.events import EventDrawer, SampleEvents, join_references, with_usual_values
from mudflow.training.examples import learn_placer
from mudflow.training.labels import SampleLabels
from mudflow.training.panel_design import PanelDesign
from mudflow.training.plan import FEWEST_TO_BEAT_A_GATE, TrainingPlan
from mudflow.training.time_gates import time_gate_notes

TEMPLATE = "template"
_HELD_OUT_EVERY = 3
_MOST_HELD_OUT = 10


def train(
    study: Study,
    method: str = DEFAULT_METHOD,
    *,
    seed: int = 0,
    class_weights: bool = False,
    tune: bool = False,
    dropout: float | None = None,
    rejection: float = 0.0,
    check: bool = True,
    progress: Progress = silent,
) -> Model:
    """Learn a study's gates.

    Parameters
    ----------
    method : str
        A classifier's name, or "template" to copy the first sample's gates unchanged.
    class_weights : bool
        Make every population count equally, however small.
    tune : bool
        Run Rothwell's random search (`xgboost` only).
    dropout : float, optional
        The share of the first layer to drop in training (`mlp` only; 0.25 if None).
    rejection : float
        Leave an event unassigned if its best class is less likely than this.
    check : bool
        Also train without a third of the samples, to give each population a held-out F1.

    Returns
    -------
    Model

    Examples
    --------
    >>> mudflow.train(study, seed=0).save("lab.mudflow")
    >>> mudflow.load_model("lab.mudflow").method
    'auto'
    """
    settings = Settings(
        seed=seed, class_weights=class_weights, tune=tune, dropout=dropout, rejection=rejection
    )
    fit = _fitter(study, method, settings, progress)
    if not check or len(study.samples) < 2:
        return fit(study, progress=progress)
    jobs: list[Callable[[], Any]] = [
        partial(fit, study, progress=progress),
        partial(_check, study, fit),
    ]
    model: Model
    model, scores = map_threads(lambda job: job(), jobs)
    populations = tuple(
        msgspec.structs.replace(each, held_out_f1=scores.get(each.path))
        for each in model.populations
    )
    checked: Model = replace(model, populations=populations)
    return checked


def train_to_score(study: Study, method: str, **settings: Any) -> Model:
    """A model that gates as `train`'s does, but has nothing to base verdicts on."""
    return _fitter(study, method, Settings(**settings), silent)(
        study, progress=silent, reviews=False
    )


def _fitter(
    study: Study, method: str, settings: Settings, progress: Progress
) -> Callable[..., Model]:
    """`_fit`, for the study or any part of it."""
    _check_settings(study, method, settings)
    taught = study.samples[:1] if method == TEMPLATE else study.samples
    read = map_tracked(
        partial(SampleLabels.read, study), taught, "Reading the manual gates", progress
    )
    labels = dict(zip(map(id, taught), read, strict=True))
    return partial(_fit, known=labels, method=method, settings=settings)


def held_out_names(study: Study) -> list[str]:
    """The samples that `train` checks on: every third one, spread over the study."""
    every = max(_HELD_OUT_EVERY, -(-len(study.samples) // _MOST_HELD_OUT))
    return [each.name for each in study.samples[1::every]]


def _check(study: Study, fit: Callable[..., Model]) -> dict[PopulationPath, float]:
    held_out = study.subset(held_out_names(study))
    rest = study.subset({each.name for each in study.samples} - set(held_out_names(study)))
    scores: list[Score] = []
    try:
        model = fit(rest, progress=silent, reviews=False)
        for each in held_out.samples:
            with suppress(ChannelError):  # only this sample lacks a stain that the others all use
                scores += compare(study.membership(each), gate_known(model, study, each))
        return mean_f1(scores)
    except InputError:
        # Part of a study can lack what the whole has. The model of the whole reports real faults.
        return {}


def gate_known(model: Model, study: Study, each: StudySample, *, adapt: bool = True) -> Result:
    """Gate one of a study's samples, compensated as it was for its manual gates."""
    return model.gate(
        replace(each.source, origin=each.sample),
        channel_map=study.choices.channel_map,
        compensation=(each.gating and each.gating.spillover) or study.choices.compensation,
        adapt=adapt,
    )


def _check_settings(study: Study, method: str, settings: Settings) -> None:
    if method != TEMPLATE:
        classifier_type(method)
    for wrong, message in (
        (not study.samples, "The study has no samples to train on."),
        (method == TEMPLATE and not study.has_gates, "Only drawn gates can serve as a template."),
        (not 0 <= settings.seed < 2**31, f"--seed must be from 0 to {2**31 - 1}."),
        (not 0 <= (settings.dropout or 0) < 1, "--dropout must be at least 0, and under 1."),
        (not 0 <= settings.rejection <= 1, "--rejection must be from 0 to 1."),
        (settings.tune and method != "xgboost", "--tune applies to --method xgboost only."),
        (settings.dropout and method != "mlp", "--dropout applies to --method mlp only."),
    ):
        if wrong:
            raise InputError(message)


def _fit(
    study: Study,
    *,
    known: Mapping[int, SampleLabels],
    method: str,
    settings: Settings,
    progress: Progress,
    reviews: bool = True,
) -> Model:
    """`known` has each sample's labels, by its `id`."""
    if method == TEMPLATE:
        study = replace(study, samples=study.samples[:1])
    labels = [known[id(each)] for each in study.samples]
    design = PanelDesign(study)
    keeps_gates = method == TEMPLATE or (method == "auto" and not study.choices.channels)
    plan = TrainingPlan(study, labels, design, keeps_gates)
    if len(plan.unavailable.keys() & set(study.tree)) == len(study.tree):
        path, reason = next(iter(plan.unavailable.items()))
        raise InputError(f"No population can be learned. {path_text(path)}: {reason}")
    steps = plan.steps
    populations = tuple(_population(path, plan) for path in study.tree)
    channels, axes, prepared = design.finish()

    learned = {at: step for at, step in enumerate(steps) if isinstance(step, Learned)}
    gated_count, count = len(design.gated_axes), len(study.samples)
    drawer = EventDrawer(list(learned.values()), plan, axes, settings.seed)
    drawn = map_tracked(
        lambda at: drawer.draw(at, prepared[at]), range(count), "Reading events", progress
    )
    titles = {channel.detector: channel.title for channel in channels}
    _check_values(study, drawn, [titles[axis.detector] for axis in design.gated_axes])
    whole = [each for each, own in zip(drawn, prepared, strict=True) if not own.absent] or drawn
    profile = profile_values(np.concatenate([each.unscaled for each in whole], axis=1))

    reference = with_usual_values(
        join_references([each.reference for each in drawn]), axes, prepared
    )

    def decider(number: int) -> Decider:
        parts = [each.decisions[number] for each in drawn]
        return fit_decider(drawer.steps[number], parts, plan, reference, method, settings)

    deciders = map_tracked(decider, range(len(learned)), "Training", progress)
    panel = Panel(channels, axes, gated_count, design.compensation_rule(), profile)
    places = method != TEMPLATE
    placer = learn_placer(plan, panel, prepared, reference, settings.seed) if places else None
    sequence = GatingSequence(tuple(steps), dict(zip(learned, deciders, strict=True)), placer)
    model = Model(
        method,
        settings,
        panel,
        populations,
        sequence,
        reference,
        count,
        tuple(_notes(plan, sequence, sum(each.incomplete for each in drawn))),
    )
    return replace(model, baseline=learn_baseline(model, prepared, labels)) if reviews else model


def _population(path: PopulationPath, plan: TrainingPlan) -> Population:
    gate = plan.study.definitions.get(plan.study.flattened.get(path, path))
    reason, axes = plan.reason(path), tuple[int, ...]()
    if not reason and isinstance(gate, Gate) and plan.design.are_features(gate.axes):
        axes = plan.design.features(gate.axes)
    return Population(path, plan.count(path), axes, reason, skippable=path in plan.study.skippable)


def _check_values(study: Study, drawn: Sequence[SampleEvents], titles: Sequence[str]) -> None:
    """Every sample must have values on every gated axis, and all on one scale."""
    profile = profile_values(max((each.unscaled for each in drawn), key=np.size))
    for each, events in zip(study.samples, drawn, strict=True):
        for title, values in zip(titles, events.unscaled, strict=True):
            if len(values) and not np.isfinite(values).any():
                raise InputError(
                    f"{each.sample.source} has only missing values (NaN) in {title}. "
                    "Leave the file or the channel out with --exclude."
                )
        check_same_scale(profile, events.unscaled, each.sample.source)


def _notes(plan: TrainingPlan, sequence: GatingSequence, incomplete: int) -> Iterator[str]:
    for step in sequence.steps:
        if isinstance(step, Timed):
            yield from time_gate_notes(plan.study, plan.labels, step)
    if plan.scarce:
        yield (
            f"Too few events to learn (under {FEWEST_TO_BEAT_A_GATE} inside or outside the gate), "
            f"so the drawn gate is used: {listed(map(path_text, plan.scarce), 30)}."
        )
    for path in plan.study.tree:
        if path in plan.unavailable and path[:-1] not in plan.unavailable:
            below = ", nor is anything under it" if plan.study.tree.children(path) else ""
            yield f"{path_text(path)} is not available{below}. {plan.unavailable[path]}"
    if incomplete:
        yield f"Left out {counted(incomplete, 'event')} with missing values (NaN)."
    for position, decider in sequence.deciders.items():
        if decider.familiarity:
            yield "No event was labelled background, so events unlike any in training are ungated."
        parent = decided_by(sequence.steps[position])[0][:-1]
        for note in decider.classifier.notes if decider.classifier else ():
            yield f"Within {path_text(parent)}: {note}" if parent else note
