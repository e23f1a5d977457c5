import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.utils.estimator_checks import parametrize_with_checks

import mudflow
from mudflow.classify import network_training
from mudflow.classify.network import Network, parameter_count
from mudflow.classify.network_training import BATCH


def random_network(sizes, random):
    sizes = np.array(sizes, np.int64)
    parameters = random.normal(0, 0.4, parameter_count(sizes)).astype(np.float32)
    return Network(sizes, parameters, *random.normal(1, 0.2, (2, sizes[0])).astype(np.float32))


def in_numpy(network, features, kept=1.0):
    values = (features.astype(float) - network.centre) * network.gain
    for at, (weights, biases) in enumerate(network.layers()[:-1]):
        values = np.maximum(values @ weights.T + biases, 0) * (kept if at == 0 else 1)
    weights, biases = network.layers()[-1]
    return softmax(values @ weights.T + biases, axis=1)


@given(
    st.lists(st.integers(1, 23), min_size=2, max_size=5), st.integers(0, 70), st.sampled_from("CF")
)
def test_any_shape_agrees_with_numpy(sizes, events, order):
    random = np.random.default_rng(0)
    network = random_network(sizes, random)
    features = np.array(random.normal(size=(events, sizes[0])), np.float32, order=order)
    np.testing.assert_allclose(
        network.probabilities(features), in_numpy(network, features), atol=1e-4
    )


@pytest.mark.parametrize("dropout", [0, 0.25])
def test_gradients_agree_with_finite_differences(dropout):
    random = np.random.default_rng(1)
    network = random_network([3, 7, 6, 4], random)
    features = random.normal(size=(BATCH, 3)).astype(np.float32)
    labels, events = (
        random.integers(4, size=BATCH, dtype=np.int32),
        np.arange(BATCH, dtype=np.int32),
    )
    kept = ((random.random((BATCH, 7)) >= dropout) / (1 - dropout)).astype(np.float32)
    mask = kept.reshape(-1, 16, 7).transpose(0, 2, 1).ravel()
    activations, errors = np.zeros((2, 20 * BATCH), np.float32)
    gradient, zeros = np.zeros((2, len(network.parameters)), np.float32)
    network_training._load_batch(features, events, network.centre, network.gain, activations)
    network_training._backpropagate(
        network.sizes, network.parameters, labels, events, mask, zeros, activations, errors
    )
    network_training._weight_gradients(network.sizes, activations, errors, gradient)

    def loss(change):
        moved = Network(network.sizes, network.parameters + change, network.centre, network.gain)
        return -np.log(in_numpy(moved, features, kept)[events, labels]).sum()

    expected = [(loss(step) - loss(-step)) / 2e-6 for step in 1e-6 * np.eye(len(gradient))]
    np.testing.assert_allclose(gradient, expected, atol=2e-3, rtol=1e-3)


@parametrize_with_checks([mudflow.MLPGater(hidden=(20, 10), steps=150)])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_it_learns_a_curved_boundary_and_a_rare_class():
    features = np.random.default_rng(0).normal(size=(40_000, 2)) * (1, 1000)
    radius = np.hypot(features[:, 0], features[:, 1] / 1000)
    labels = np.where(radius > 3.2, "rare", np.where(radius > 1, "ring", "core"))
    gater = mudflow.MLPGater(dropout=0).fit(features[::2], labels[::2])
    predicted = gater.predict(features[1::2])
    for name in ("rare", "ring", "core"):
        assert (predicted[labels[1::2] == name] == name).mean() > 0.9
