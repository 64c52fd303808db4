"""The MLP's gradients, optimizer and learning rate schedule."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import log_softmax

from stacking import _lockstep
from stacking._base_learner import ResourceBudget
from stacking._iterative_learners import MLPLearner
from stacking._layer_data import LayerData, make_layer_data
from stacking._mlp import MLP
from tests.support.stacks import X, y


def make_network(output_count):
    rng = np.random.default_rng(0)
    network = MLP(np.ones(4, np.float32), [6, 5], np.zeros(output_count), 0, rng)
    network.parameters.values[:] = rng.normal(0, 0.7, len(network.parameters.values))
    return network


def compute_reference_loss(network, inputs, targets):
    for depth, (weights, biases) in enumerate(network.get_layers()):
        inputs = (np.maximum(inputs, 0) if depth else inputs) @ weights.astype(float) + biases
    if targets.shape[1] == 1:
        return np.mean((inputs - targets) ** 2) / 2
    return -log_softmax(inputs, axis=1)[targets].mean()


@pytest.mark.parametrize("output_count", [1, 3])
def test_gradients_match_finite_differences(output_count):
    rng, network = np.random.default_rng(1), make_network(output_count)
    inputs = rng.normal(size=(8, 4)).astype(np.float32)
    targets = inputs[:, :1] if output_count == 1 else np.eye(3, dtype=bool)[np.arange(8) % 3]
    network.compute_gradients(inputs, targets)
    values, expected = network.parameters.values, []
    for index, value in enumerate(values.copy()):
        losses = []
        for shift in (1e-3, -1e-3):
            values[index] = value + shift
            losses.append(compute_reference_loss(network, inputs, targets))
        values[index] = value
        expected.append((losses[0] - losses[1]) / 2e-3)
    np.testing.assert_allclose(network.gradients.values, expected, rtol=2e-3, atol=2e-4)


def test_updates_match_the_adamw_formula():
    rng, network = np.random.default_rng(1), make_network(1)
    expected, mean, mean_square = network.parameters.weights[1].astype(float), 0, 0
    for count in range(1, 6):
        network.gradients.weights[1][:] = gradient = rng.normal(size=(6, 5))
        network.apply_gradients(learning_rate=0.1, weight_decay=0.5)
        mean, mean_square = 0.9 * mean + 0.1 * gradient, 0.95 * mean_square + 0.05 * gradient**2
        direction = mean / (1 - 0.9**count) / np.sqrt(mean_square / (1 - 0.95**count))
        expected = (expected - 0.1 / np.sqrt(6) * direction) * (1 - 0.1 * 0.5)
    np.testing.assert_allclose(network.parameters.weights[1], expected, atol=1e-5)


def train_network(deadline=np.inf, n_jobs=1):
    layer_data, _ = make_layer_data(LayerData(X, y, np.ones(len(y)), None, 0, 2, 1, 0))
    budget = ResourceBudget(deadline, n_jobs, False)
    return _lockstep.train_folds_in_lockstep(MLPLearner, layer_data, budget).models


def test_network_is_independent_of_n_jobs(monkeypatch):
    monkeypatch.setattr(MLPLearner, "_EPOCH_COUNT", 8)
    first, second = ([model.to_bytes() for model in train_network(n_jobs=n)] for n in (1, 2))
    assert first == second


def test_learning_rate_decays_fully_within_a_time_limit(monkeypatch):
    rates, apply_gradients = [], MLP.apply_gradients

    def record_rate(network, learning_rate, weight_decay):
        rates.append(learning_rate)
        apply_gradients(network, learning_rate, weight_decay)

    clock = SimpleNamespace(time=lambda: float(len(rates)))  # one second per batch
    monkeypatch.setattr(MLP, "apply_gradients", record_rate)
    for module in ("stacking._lockstep", "stacking._base_learner"):
        monkeypatch.setattr(f"{module}.time", clock)
    train_network(deadline=250)  # a sixth of the full schedule
    assert 200 < len(rates) <= 250
    assert rates[-1] < 0.02 * max(rates)
