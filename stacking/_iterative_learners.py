"""One fold's model of the MLP and of the linear model, which both train in steps."""

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge

from gbdt import Model
from gbdt._data import Array
from stacking._feature_encoding import FeatureEncoder
from stacking._graph_builder import GraphBuilder
from stacking._layer_data import LayerData
from stacking._mlp import MLP, Layers
from stacking._sampling import sample_rows

_ABSENT_CLASS_SCORE = -30.0  # of a class that a fold lacks


class IterativeLearner:
    """One fold's model. Regression targets are standardized."""

    max_step_count: int
    early_stopping_rounds: int  # in steps

    def __init__(
        self, layer_data: LayerData, encoder: FeatureEncoder, rows: Array, seed: int
    ) -> None:
        self.layer_data, self.rng = layer_data, np.random.default_rng([layer_data.seed, seed])
        self.row_indices = np.flatnonzero(np.isin(encoder.rows, rows))
        self.fold_encoder = encoder.encode_fold(self.row_indices, self.rng)
        self.y = layer_data.y[encoder.rows[self.row_indices]]
        self.weights = encoder.weights[self.row_indices]
        self.mean, self.target_scale = 0.0, 1.0
        if not layer_data.class_count:
            self.mean = np.average(self.y, weights=self.weights)
            self.target_scale = self.y.std() or 1.0
            self.y = ((self.y - self.mean) / self.target_scale).astype(np.float32)
        self.layers: Layers = []
        self.initialize_model(encoder.feature_count)
        self.step_count = self.max_step_count  # reduced to the number that the time limit allows

    def initialize_model(self, input_count: int) -> None:
        raise NotImplementedError

    def run_step(self, step_index: int) -> None:
        """Replaces `layers`."""
        raise NotImplementedError

    def predict(self, row_indices: Array) -> Array:
        values = self.fold_encoder.get_inputs(row_indices)
        for depth, (weights, biases) in enumerate(self.layers):
            values = (np.maximum(values, 0) if depth else values) @ weights + biases
        values = values.astype(np.float64)
        if not self.layer_data.class_count:
            return np.asarray(values * self.target_scale + self.mean)
        return np.asarray(softmax(values * [0, 1] if values.shape[1] == 1 else values, axis=1))

    def build_model(self, layers: Layers) -> Model:
        graph = GraphBuilder(self.layer_data.schema)
        first, *later_layers = [(w.astype(np.float64), b.astype(np.float64)) for w, b in layers]
        slots = self.fold_encoder.add_first_layer(graph, *first)
        for weights, biases in later_layers:
            slots = graph.add_linear(slots, weights.T, biases, lows=0)
        if not self.layer_data.class_count:
            return graph.build_model(
                graph.add_linear(slots, self.target_scale, self.mean), "identity"
            )
        link = "two_classes" if len(slots) == 1 else "softmax"
        return graph.build_model(slots, link, np.arange(self.layer_data.class_count))


class MLPLearner(IterativeLearner):
    """An MLP that trains with a linear warmup and then a linear decay of its learning rate."""

    _EPOCH_COUNT = 60
    _MAX_STEP_COUNT = 400
    _WARMUP_FRACTION = 0.1
    _MIN_AVERAGING_RATE = 0.3  # of the moving average of the weights, per step
    _HIDDEN_SIZES = 128, 128
    _LEARNING_RATE = 0.05
    _DROPOUT_RATE = 0.15
    # The time constant of weight decay. In epochs, the penalty weakens as the row count grows.
    _WEIGHT_DECAY_EPOCHS = 15
    _SEGMENT_FACTOR = 0.1  # the initial scale of a piecewise-linear segment
    _MIN_STEP_BATCH_COUNT, _MAX_STEP_BATCH_COUNT = 12, 32
    _MAX_BATCH_SIZE = 256

    def initialize_model(self, input_count: int) -> None:
        row_count, class_count = len(self.y), self.layer_data.class_count
        self.batch_size = int(np.clip(row_count // 14, 64, self._MAX_BATCH_SIZE))
        self.step_batch_count = int(
            np.clip(
                row_count // self.batch_size, self._MIN_STEP_BATCH_COUNT, self._MAX_STEP_BATCH_COUNT
            )
        )
        epoch_batch_count = max(row_count / self.batch_size, self._MIN_STEP_BATCH_COUNT)
        self.max_step_count = min(
            round(self._EPOCH_COUNT * epoch_batch_count / self.step_batch_count),
            self._MAX_STEP_COUNT,
        )
        self.early_stopping_rounds = self.max_step_count // 4
        self.weight_decay = 1 / (
            self._LEARNING_RATE * self._WEIGHT_DECAY_EPOCHS * epoch_batch_count
        )
        sample = self.fold_encoder.get_inputs(self.row_indices[:: max(row_count // 2000, 1)])
        self.input_means = sample.mean(axis=0)
        factors = np.ones(sample.shape[1], np.float32)
        factors[self.fold_encoder.encoder.segment_indices] = self._SEGMENT_FACTOR
        factors /= np.sqrt(max(factors**2 @ sample.var(axis=0), 1))
        output_biases = np.zeros(1)
        if class_count:
            output_biases = np.log(
                (np.bincount(self.y, self.weights, class_count) + 0.5) / row_count
            )
        self.network = MLP(
            factors, list(self._HIDDEN_SIZES), output_biases, self._DROPOUT_RATE, self.rng
        )
        self.queue = np.arange(0)

    def run_step(self, step_index: int) -> None:
        rows = self._sample_step_rows()
        inputs = self.fold_encoder.get_inputs(self.row_indices[rows])
        inputs -= self.input_means
        targets = self.y[rows, None]
        if self.layer_data.class_count:
            targets = targets == np.arange(self.layer_data.class_count)
        for index in range(self.step_batch_count):
            batch = slice(index * self.batch_size, (index + 1) * self.batch_size)
            self.network.compute_gradients(inputs[batch], targets[batch])
            progress = (step_index + (index + 0.5) / self.step_batch_count) / self.step_count
            rate_factor = min(
                progress / self._WARMUP_FRACTION, (1 - progress) / (1 - self._WARMUP_FRACTION)
            )
            self.network.apply_gradients(rate_factor * self._LEARNING_RATE, self.weight_decay)
        latest = self.network.get_layers()
        first_weights, first_biases = latest[0]
        first_biases -= self.input_means @ first_weights
        update_rate = np.float32(max(2 / (step_index + 2), self._MIN_AVERAGING_RATE))
        self.layers = [
            (old[0] + update_rate * (new[0] - old[0]), old[1] + update_rate * (new[1] - old[1]))
            for new, old in zip(latest, self.layers or latest, strict=True)
        ]

    def _sample_step_rows(self) -> Array:
        """Return the next rows of a systematic resample in proportion to `weights`."""
        row_count = self.batch_size * self.step_batch_count
        while len(self.queue) < row_count:
            cumulative_weights = np.cumsum(self.weights) * (len(self.y) / self.weights.sum())
            sampled = np.searchsorted(
                cumulative_weights, np.arange(len(self.y)) + self.rng.uniform(0.01, 0.99)
            )
            self.queue = np.append(self.queue, self.rng.permutation(sampled))
        rows, self.queue = np.split(self.queue, [row_count])
        return rows


class LinearLearner(IterativeLearner):
    """A linear model whose L2 penalty decreases at each step."""

    max_step_count = 8
    early_stopping_rounds = 1
    _MAX_STEP_COST = 2e7  # rows, times inputs and outputs: a step cannot be interrupted

    def initialize_model(self, input_count: int) -> None:
        max_row_count = max(
            int(self._MAX_STEP_COST / (input_count * (1 + self.layer_data.output_count))), 2000
        )
        self.rows, self.row_weights = sample_rows(
            self.y, self.weights, self.layer_data.class_count > 0, max_row_count, self.rng
        )
        self.logistic = LogisticRegression(max_iter=40, warm_start=True)

    def run_step(self, step_index: int) -> None:
        rows, penalty = self.rows, 1000 / 4**step_index
        fit_arguments = (
            self.fold_encoder.get_inputs(self.row_indices[rows]),
            self.y[rows],
            self.row_weights,
        )
        if not self.layer_data.class_count:
            ridge = Ridge(penalty).fit(*fit_arguments)
            self.layers = [(ridge.coef_[:, None], np.atleast_1d(ridge.intercept_))]
            return
        classifier = self.logistic.set_params(C=4 / penalty).fit(*fit_arguments)
        weights = np.zeros((classifier.coef_.shape[1], self.layer_data.class_count), np.float32)
        biases = np.full(self.layer_data.class_count, _ABSENT_CLASS_SCORE, np.float32)
        biases[classifier.classes_] = 0
        scored = classifier.classes_[-len(classifier.coef_) :]
        weights[:, scored], biases[scored] = classifier.coef_.T, classifier.intercept_
        self.layers = [(weights, biases)]
