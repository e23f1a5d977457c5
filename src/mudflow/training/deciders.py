"""Fitting one gating decision."""

from collections.abc import Sequence

import numpy as np

from mudflow.classify import classifier_type
from mudflow.classify.contract import Settings, TrainingSet
from mudflow.classify.familiarity import Familiarity
from mudflow.core.arrays import Floats
from mudflow.core.errors import InputError
from mudflow.core.membership import deepest_population
from mudflow.core.tree import ROOT, path_text
from mudflow.model.model import Reference
from mudflow.predict.sequence import Decider
from mudflow.predict.steps import Learned, decided_by
from mudflow.training.events import training_set
from mudflow.training.plan import TrainingPlan
from mudflow.training.quotas import Draw


def fit_decider(
    step: Learned,
    parts: Sequence[tuple[Draw, Floats]],
    plan: TrainingPlan,
    reference: Reference,
    method: str,
    settings: Settings,
) -> Decider:
    """`parts` has the events and features that each sample gives to this decision."""
    training = training_set(step, parts)
    sizes = np.bincount(training.labels, minlength=training.class_count)
    if not sizes.all():
        name = path_text(step.classes[sizes.argmin()] or step.parent) or "the background"
        raise InputError(
            f"Every training event of {name} has missing values (NaN). "
            "Fill them in, or leave the channel or the population out with --exclude."
        )
    classifier = classifier_type(method).fit(training, settings) if len(sizes) > 1 else None
    if step.parent == ROOT and training.background is None and not plan.study.has_gates:
        return Decider(method, classifier, _familiarity(step, training, plan, reference))
    return Decider(method, classifier)


def _familiarity(
    step: Learned, training: TrainingSet, plan: TrainingPlan, reference: Reference
) -> Familiarity:
    """A parent is as familiar as its populations are, which may lie far apart."""
    tree = plan.study.tree
    masks = dict(zip(tree, reference.masks, strict=True))
    classes = [masks[path] for path in decided_by(step)]
    if not any(map(tree.children, decided_by(step))) or not all(map(np.any, classes)):
        classes = [training.labels == label for label in range(training.class_count)]
        return Familiarity.fit(training.features, classes, training.labels)
    deepest = deepest_population(tree, masks, len(reference.weights))
    return Familiarity.fit(reference.values[:, list(step.features)], classes, deepest)
