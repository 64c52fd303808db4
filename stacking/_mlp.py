"""A multilayer perceptron (MLP) and its optimizer, in float32.

The design follows RealMLP: a learned scale for each input, learning rates that are inversely
proportional to the square root of the fan-in, dropout, and Adam with decoupled weight decay. The
activation is ReLU and the input scales fold into the first layer, so each layer is one linear node
of the model graph.
"""

from itertools import pairwise

import numpy as np

from gbdt._data import Array

Layers = list[tuple[Array, Array]]  # weights and biases, with a ReLU between layers

_INPUT_SCALE_RATE = 6.0  # relative learning rates
_BIAS_RATE = 0.1
_INITIAL_BIAS_STD = 0.5
_FIRST_MOMENT_DECAY, _SECOND_MOMENT_DECAY = 0.9, 0.95
_EPSILON = 1e-8
# Added to every gradient. The moments of an inactive unit would otherwise decay to subnormal
# numbers, on which arithmetic is slow.
_GRADIENT_OFFSET = 1e-15
_DROPOUT_POOL_SIZE = 1 << 17  # must exceed the batch size times the largest hidden size
_MIN_LOGIT = -30.0  # relative to the largest, so that no probability is subnormal


class ParameterBuffer:
    """One value for each parameter of an MLP, contiguous so that Adam updates all in one pass."""

    def __init__(self, layer_sizes: list[int]) -> None:
        shapes = list(pairwise(layer_sizes))
        sizes = [rows * columns for rows, columns in shapes]
        self.values = np.zeros(sum(sizes) + sum(layer_sizes), np.float32)
        self.all_weights, vectors = np.split(self.values, [sum(sizes)])
        matrices = np.split(self.all_weights, np.cumsum(sizes)[:-1])
        self.weights = [
            matrix.reshape(shape) for matrix, shape in zip(matrices, shapes, strict=True)
        ]
        self.input_scales, *self.biases = np.split(vectors, np.cumsum(layer_sizes)[:-1])


class MLP:
    """Minimizes the squared error of one output, or the softmax cross-entropy of several.

    `input_factors` multiply the inputs, and should give them a total variance of about 1.
    """

    def __init__(
        self,
        input_factors: Array,
        hidden_sizes: list[int],
        output_biases: Array,
        dropout_rate: float,
        rng: np.random.Generator,
    ) -> None:
        layer_sizes = [len(input_factors), *hidden_sizes, len(output_biases)]
        self.parameters, self.gradients, self._rates = (
            ParameterBuffer(layer_sizes) for _ in range(3)
        )
        self._first_moments, self._second_moments, self._scratch = np.zeros(
            (3, len(self.parameters.values)), np.float32
        )
        self._rng, self._update_count = rng, 0
        self._rates.values[:] = _BIAS_RATE
        self._rates.input_scales[:] = _INPUT_SCALE_RATE * input_factors
        self.parameters.input_scales[:] = input_factors
        for depth, (weights, biases) in enumerate(
            zip(self.parameters.weights, self.parameters.biases, strict=True)
        ):
            self._rates.weights[depth][:] = len(weights) ** -0.5 if depth else 1
            if depth < len(hidden_sizes):  # output weights start at 0
                weights[:] = rng.normal(0, np.sqrt(2 / len(weights)) if depth else 1, weights.shape)
                biases[:] = rng.normal(0, _INITIAL_BIAS_STD, len(biases))
        self.parameters.biases[-1][:] = output_biases
        is_kept = rng.random(_DROPOUT_POOL_SIZE, np.float32) >= dropout_rate
        self._dropout_pool = is_kept / np.float32(1 - dropout_rate)

    def get_layers(self) -> Layers:
        """Return a copy of the layers, with the input scales folded into the first."""
        weights = [self._scale_first_weights(), *map(np.copy, self.parameters.weights[1:])]
        return list(zip(weights, map(np.copy, self.parameters.biases), strict=True))

    def compute_gradients(self, inputs: Array, targets: Array) -> None:
        """Set `gradients` to those of the batch's mean loss. `targets` has a column per output."""
        parameters, gradients = self.parameters, self.gradients
        activations, derivatives = [inputs], []
        values = inputs @ self._scale_first_weights()
        values += parameters.biases[0]
        for weights, biases in zip(parameters.weights[1:], parameters.biases[1:], strict=True):
            derivatives.append(self._sample_dropout_mask(values) * (values > 0))
            values *= derivatives[-1]
            activations.append(values)
            values = values @ weights
            values += biases
        if targets.shape[1] > 1:
            values = np.exp(np.maximum(values - values.max(axis=1, keepdims=True), _MIN_LOGIT))
            values /= values.sum(axis=1, keepdims=True)
        errors = (values - targets) / len(inputs)
        for depth in reversed(range(len(activations))):
            np.matmul(activations[depth].T, errors, out=gradients.weights[depth])
            errors.sum(axis=0, out=gradients.biases[depth])
            if depth:
                errors = np.dot(errors, parameters.weights[depth].T)
                errors *= derivatives[depth - 1]
        # The chain rule for `_scale_first_weights`.
        np.vecdot(gradients.weights[0], parameters.weights[0], out=gradients.input_scales)
        gradients.weights[0] *= parameters.input_scales[:, None]

    def apply_gradients(self, learning_rate: float, weight_decay: float) -> None:
        """Take one AdamW step. The moments are stored without their factors of (1 - decay)."""
        self._update_count += 1
        first_sum, second_sum = (
            (1 - decay**self._update_count) / (1 - decay)
            for decay in (_FIRST_MOMENT_DECAY, _SECOND_MOMENT_DECAY)
        )
        step = np.add(self.gradients.values, _GRADIENT_OFFSET, out=self._scratch)
        self._first_moments *= _FIRST_MOMENT_DECAY
        self._first_moments += step
        self._second_moments *= _SECOND_MOMENT_DECAY
        self._second_moments += np.square(step, out=step)
        np.sqrt(self._second_moments, out=step)
        step += _EPSILON
        np.divide(self._first_moments, step, out=step)
        step *= self._rates.values
        step *= np.float32(learning_rate * second_sum**0.5 / first_sum)
        self.parameters.values -= step
        self.parameters.all_weights *= np.float32(1 - learning_rate * weight_decay)

    def _sample_dropout_mask(self, values: Array) -> Array:
        """Slice the pool at a random offset, which is much faster than sampling each element."""
        offset = self._rng.integers(_DROPOUT_POOL_SIZE - values.size)
        return np.asarray(self._dropout_pool[offset : offset + values.size].reshape(values.shape))

    def _scale_first_weights(self) -> Array:
        return np.asarray(self.parameters.weights[0] * self.parameters.input_scales[:, None])
