import numpy as np
import pytest

from mudflow.classify import mlp
from mudflow.classify.contract import Settings, TrainingSet
from mudflow.classify.network_training import Recipe, train_network


def events_of(features, labels):
    labels = labels.astype(np.int32)
    return TrainingSet(features.astype(np.float32), labels, labels, np.ones(len(labels), "f4"), 2)


@pytest.mark.parametrize(("width", "steps"), [(1, 300), (4, 600), (5, 6000)])
def test_only_a_decision_on_few_features_is_short_and_dwells_on_its_border(
    monkeypatch, width, steps
):
    features = np.random.default_rng(0).random((200, 1)).repeat(width, axis=1)
    features[:2] = [[0], [1]]
    monkeypatch.setattr(mlp, "train_network", lambda *given: given)
    _, recipe, _, *attention = mlp.Mlp.fit(
        events_of(features, features[:, 0] > 0.53), Settings()
    ).network
    assert recipe.steps == steps
    near = np.where(features[:, 0] // (1 / 16) == 8, 10, 1)
    np.testing.assert_array_equal(attention, [near] * (width < 5))


def test_attention_sharpens_a_border_and_keeps_the_odds():
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (200_000, 1))
    near = abs(x[:, 0]) < 0.02
    odds = np.where(near, np.where(x[:, 0] > 0, 0.8, 0.1), x[:, 0] > 0)
    training, recipe = events_of(x, random.random(len(x)) < odds), Recipe(steps=300, rate=0.04)
    plain, attentive = (
        abs(
            train_network(training, recipe, 0, given).probabilities(x[near])[:, 1] - odds[near]
        ).mean()
        for given in (None, np.where(near, 100.0, 1))
    )
    assert attentive < min(0.06, plain / 1.5)
