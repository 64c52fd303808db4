"""Selects the layers of a stack, and fits their combiner."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gbdt._base import limit_native_threads
from gbdt._data import Array, select_subset
from stacking import _blending
from stacking._base_learner import BaseLearner, LearnerSpec, ResourceBudget, make_fold_trainer
from stacking._blending import Blend
from stacking._fitted_stack import FittedStack, MetaLearner
from stacking._layer_data import LayerData, make_meta_features, scatter_rows
from stacking._layer_trainer import LayerTrainer, get_learner_name, measure_costs
from stacking._leaderboard import Leaderboard

_FIRST_LAYER_FRACTION = 0.8  # of the time, if another layer may follow
_UPPER_LAYER_FRACTION = 0.3  # of the remaining time; the rest is for validating the layer
_MIN_LAYER_GAIN = 0.003  # the relative out-of-fold gain that justifies validating a layer
_CLOCK_RESOLUTION_SECONDS = 1 / 64  # of time.time() on Windows, where fit_seconds can be 0


@dataclass
class StackTrainer:
    """The configuration and leaderboard of one `fit` call."""

    first_layer_specs: list[LearnerSpec]
    upper_layer_specs: list[LearnerSpec]
    max_layer_count: int
    final_estimator: Any  # 'greedy', 'linear' or an estimator
    passthrough: bool
    latency_budget: float | None
    budget: ResourceBudget
    on_learner_fitted: Callable[[BaseLearner], object]
    # If True, the first spec is the default booster, which may use all of the time and the cores.
    has_default_booster: bool = False
    booster_chooses_splits: bool = False
    leaderboard: Leaderboard = field(default_factory=Leaderboard)

    def fit_stack(self, layer_data: LayerData) -> tuple[FittedStack, Array]:
        """Return the fitted stack and its out-of-fold predictions."""
        fraction = _FIRST_LAYER_FRACTION if self.max_layer_count > 1 else 1
        if not isinstance(self.final_estimator, str):
            fraction *= 0.7
        attempted = self._fit_first_layer(layer_data, fraction)
        candidates = _require_fitted_learners(attempted)
        stack = self._fit_blend(layer_data, [], candidates)
        if self.has_default_booster and stack.base_learners == attempted[:1]:
            stack = replace(stack, combiner=_blending.make_identity_blend(layer_data, attempted[0]))
        self.leaderboard.add_layer(
            1, attempted, layer_data.compute_loss(stack.get_oof_predictions())
        )
        while len(stack.layers) < self.max_layer_count and (
            extended_stack := self._try_layer(layer_data, stack)
        ):
            stack, candidates = extended_stack
        if not isinstance(self.final_estimator, str) or self.final_estimator == "linear":
            # With a latency budget, only the base learners in the greedy blend fit within it.
            stack = self._fit_final_estimator(
                layer_data,
                stack,
                stack.combiner.base_learners if self.latency_budget else candidates,
            )
        oof_predictions = stack.get_oof_predictions()
        self.leaderboard.add_stack(
            stack,
            layer_data.compute_loss(oof_predictions)
            if not np.isnan(oof_predictions).all()
            else np.nan,
        )
        return stack, oof_predictions

    @property
    def _layer_trainer(self) -> LayerTrainer:
        return LayerTrainer(self.budget, self.latency_budget is not None, self.on_learner_fitted)

    def _fit_first_layer(self, layer_data: LayerData, fraction: float) -> list[BaseLearner]:
        """Train the default booster as it trains alone, and the other specs in the remaining time.

        A stack that is short of time is then equivalent to that booster.
        """
        fit_layer = self._layer_trainer.fit_layer
        if not self.has_default_booster:
            return fit_layer(self.first_layer_specs, layer_data, 1, fraction)
        booster_spec, *other_specs = self.first_layer_specs
        booster_data = replace(layer_data, splits=[]) if self.booster_chooses_splits else layer_data
        [booster] = fit_layer([booster_spec], booster_data, 1, fraction)
        fitted = [] if booster.error else [booster]
        if fitted and self.booster_chooses_splits:
            layer_data.align_splits(~np.isnan(booster.oof_predictions[:, 0]))
        return [booster, *fit_layer(other_specs, layer_data, 1, fraction, fitted)]

    def _try_layer(
        self, layer_data: LayerData, stack: FittedStack
    ) -> tuple[FittedStack, list[BaseLearner]] | None:
        depth, previous_layer = len(stack.layers) + 1, stack.layers[-1]
        attempted = self._layer_trainer.fit_upper_layer(
            self.upper_layer_specs, layer_data, previous_layer, depth, _UPPER_LAYER_FRACTION
        )
        fitted = [base_learner for base_learner in attempted if base_learner.error is None]
        extended_stack = self._fit_blend(
            layer_data, stack.layers, fitted, stack.combiner.base_learners
        )
        rows = np.flatnonzero(~np.isnan(extended_stack.get_oof_predictions()[:, 0]))
        loss, previous_loss = (
            layer_data.compute_loss(candidate.get_oof_predictions()[rows], rows)
            for candidate in (extended_stack, stack)
        )
        status = "dropped: no better on the folds"
        if len(extended_stack.layers) == depth and loss < previous_loss * (1 - _MIN_LAYER_GAIN):
            status = self._validate_layer(
                layer_data, extended_stack, 1 / (self.max_layer_count - depth + 1)
            )
        self.leaderboard.add_layer(depth, attempted, loss, status)
        return (
            (extended_stack, stack.combiner.base_learners + fitted)
            if status.startswith("kept")
            else None
        )

    def _validate_layer(self, layer_data: LayerData, stack: FittedStack, fraction: float) -> str:
        """Validate the last layer of `stack` on unseen rows, and return its leaderboard status.

        An upper layer's out-of-fold loss is optimistic: its training inputs come from models that
        saw its validation labels. The stack is therefore retrained without one split's validation
        rows, and evaluated on those with and without its last layer.
        """
        training, validation_rows = layer_data.splits[-1]
        training_data = layer_data.select_rows(training)
        prediction_seconds = (
            2
            * len(validation_rows)
            * sum(base_learner.row_seconds for base_learner in stack.base_learners)
        )
        remaining_seconds = (
            self._layer_trainer.get_remaining_seconds(layer_data, stack.base_learners)
            - prediction_seconds
        )
        deadline = time.time() + fraction * remaining_seconds
        trainer = replace(
            self,
            budget=replace(self.budget, deadline=deadline),
            latency_budget=None,
            on_learner_fitted=id,
        )
        layer_seconds = [
            max(sum(base_learner.fit_seconds for base_learner in layer), _CLOCK_RESOLUTION_SECONDS)
            for layer in stack.layers
        ]
        stacks: list[FittedStack] = []
        for depth, layer in enumerate(stack.layers, 1):
            names = [base_learner.name for base_learner in layer]
            specs = [
                spec
                for spec in (self.upper_layer_specs if stacks else self.first_layer_specs)
                if get_learner_name(spec, depth) in names
            ]
            layer_fraction = 0.95 * layer_seconds[depth - 1] / sum(layer_seconds[depth - 1 :])
            if stacks:
                attempted = trainer._layer_trainer.fit_upper_layer(
                    specs, training_data, stacks[-1].layers[-1], depth, layer_fraction
                )
            else:
                attempted = (
                    trainer._layer_trainer.fit_layer(specs, training_data, depth, layer_fraction)
                    if training_data.splits
                    else []
                )
            if not (
                fitted := [base_learner for base_learner in attempted if base_learner.error is None]
            ):
                return "dropped: no time or rows were left to check it"
            if stacks:
                previous = stacks[-1]
                stacks.append(
                    trainer._fit_blend(
                        training_data, previous.layers, fitted, previous.combiner.base_learners
                    )
                )
            else:
                stacks.append(trainer._fit_blend(training_data, [], fitted))
        X = select_subset(layer_data.X, validation_rows)
        previous_loss, extended_loss = (
            layer_data.compute_loss(candidate.predict(X, self.budget.n_jobs), validation_rows)
            for candidate in stacks[-2:]
        )
        status = "kept" if extended_loss < previous_loss else "dropped"
        return f"{status}: {extended_loss:.5g} against {previous_loss:.5g} on unseen rows"

    def _fit_blend(
        self,
        layer_data: LayerData,
        lower_layers: list[list[BaseLearner]],
        fitted: list[BaseLearner],
        previous_learners: Sequence[BaseLearner] = (),
    ) -> FittedStack:
        """Fit a greedy blend, and stack the `fitted` learners that it uses on `lower_layers`."""
        costs, budget = np.zeros(len(previous_learners) + len(fitted)), np.inf
        if self.latency_budget is not None:
            costs[len(previous_learners) :] = [base_learner.latency for base_learner in fitted]
            budget = self.latency_budget - sum(
                base_learner.latency for layer in lower_layers for base_learner in layer
            )
            if costs.min() > budget and not lower_layers:
                raise ValueError(
                    f"latency_budget={self.latency_budget:g} is less than the {costs.min():.3g} "
                    "seconds of the fastest base learner. refit=True reduces the latency"
                )
        with limit_native_threads():
            return _make_stack(
                lower_layers,
                fitted,
                _blending.fit_greedy_blend(
                    layer_data, [*previous_learners, *fitted], costs, budget
                ),
            )

    def _fit_final_estimator(
        self, layer_data: LayerData, stack: FittedStack, base_learners: list[BaseLearner]
    ) -> FittedStack:
        """Replace the greedy blend with `final_estimator`."""
        lower_layers = stack.layers[:-1]
        last_layer = [
            base_learner
            for base_learner in base_learners
            if not any(base_learner in layer for layer in lower_layers)
        ]
        if isinstance(self.final_estimator, str):
            with limit_native_threads():
                return _make_stack(
                    lower_layers, last_layer, _blending.fit_linear_blend(layer_data, base_learners)
                )
        next_layer_data, rows = layer_data.make_next_layer(
            [learner.name for learner in base_learners],
            [learner.oof_predictions for learner in base_learners],
        )
        if not self.passthrough:
            features = make_meta_features(
                [base_learner.oof_predictions[rows] for base_learner in base_learners]
            )
            next_layer_data = replace(
                next_layer_data, X=features, binning_parameters={}, parent_table=None
            )
        start_time, budget = time.time(), replace(self.budget, refit=True)
        try:
            fitted = make_fold_trainer(self.final_estimator)(
                next_layer_data, replace(budget, deadline=(start_time + budget.deadline) / 2)
            )
        except TimeoutError:  # skip the folds, which only score the final estimator
            fallback_budget = replace(budget, deadline=max(budget.deadline, time.time() + 1))
            fitted = make_fold_trainer(self.final_estimator)(
                replace(next_layer_data, splits=[]), fallback_budget
            )
        learner = BaseLearner(
            "final_estimator",
            layer_data.output_count,
            fitted.models,
            oof_predictions=scatter_rows(fitted.oof_predictions, rows, len(layer_data)),
        )
        learner.fit_seconds = time.time() - start_time
        measure_costs(learner, next_layer_data, self.budget.n_jobs, False)
        return _make_stack(
            lower_layers, last_layer, MetaLearner(base_learners, learner, self.passthrough)
        )


def _require_fitted_learners(attempted: list[BaseLearner]) -> list[BaseLearner]:
    if fitted := [base_learner for base_learner in attempted if base_learner.error is None]:
        return fitted
    errors = [base_learner.error for base_learner in attempted if base_learner.error is not None]
    if failures := [error for error in errors if not isinstance(error, TimeoutError)]:
        failures[0].add_note("No base learner of the stack could be fitted.")
        raise failures[0]
    raise TimeoutError("time_limit expired before any base learner of the stack was fitted")


def _make_stack(
    lower_layers: list[list[BaseLearner]],
    last_layer: list[BaseLearner],
    combiner: Blend | MetaLearner,
) -> FittedStack:
    """Build a stack without the base learners of `last_layer` that `combiner` does not read."""
    if used := [
        base_learner for base_learner in last_layer if base_learner in combiner.base_learners
    ]:
        return FittedStack([*lower_layers, used], combiner)
    return _make_stack(lower_layers[:-1], lower_layers[-1], combiner)
