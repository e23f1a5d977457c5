import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.mixtures import f1, table, unlabelled

import mudflow
from mudflow.core import spilling
from mudflow.model.file import model_bytes
from mudflow.training import events
from mudflow.training.quotas import Quota


@given(st.integers(1, 80), st.integers(2_000, 20_000), st.integers(0, 99))
def test_a_draw_is_bounded_and_keeps_rare_classes_and_frequencies(samples, budget, seed):
    random = np.random.default_rng(seed)
    counts = np.column_stack([random.integers(500, 3_000, (samples, 2)), np.zeros(samples, int)])
    counts[random.integers(samples), 2] = 30
    quota = Quota.of(counts, budget)
    draws = [
        quota.draw(at, lambda row=row: np.repeat(np.arange(3), row), random)
        for at, row in enumerate(counts)
    ]
    labels = np.concatenate([each.labels for each in draws])
    weights = np.concatenate([each.weights for each in draws])
    assert len(labels) < 1.2 * budget
    assert weights[labels == 2].tolist() == [1] * 30
    assert np.bincount(labels, weights) == pytest.approx(counts.sum(axis=0), rel=0.15)


def test_a_few_events_in_one_file_of_many_are_learned(monkeypatch):
    for budget in ("MOST_TRAINING_EVENTS", "_FEWEST_PER_DECISION", "MOST_REFERENCE_EVENTS"):
        monkeypatch.setattr(events, budget, 4_000)
    tubes = [table(seed, T=300, B=200, ungated=100, NK=12 * (seed == 7)) for seed in range(40)]
    study = mudflow.read_study(tubes, label_column="label", scale="none")
    model = mudflow.train(study, "lda", check=False)
    reference = model.reference
    assert len(reference.weights) < 4_500
    assert reference.masks[model.tree.paths.index(("NK",))].sum() == 12
    assert reference.weights.sum() == pytest.approx(24_012, rel=0.05)
    later = table(99, T=300, B=200, NK=50)
    assert f1(later.label == "NK", model.gate(unlabelled(later)).mask("NK")) > 0.98


def test_the_model_is_the_same_if_nothing_fits_in_memory(demo, demo_model, tmp_path, monkeypatch):
    for seed in range(3):
        table(seed, T=300, B=200, ungated=100).to_csv(tmp_path / f"{seed}.csv", index=False)

    def from_tables():
        study = mudflow.read_study(tmp_path, label_column="label")
        return model_bytes(mudflow.train(study, "lda", check=False))

    held = from_tables()
    monkeypatch.setattr(spilling, "MOST_HELD_BYTES", 0)
    assert from_tables() == held
    spilled = mudflow.train(mudflow.read_study(demo.workspace), check=False)
    assert model_bytes(spilled) == model_bytes(demo_model)
