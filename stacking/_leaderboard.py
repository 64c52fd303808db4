"""The leaderboard: the loss and cost of each base learner and layer of a stack."""

import re
import warnings
from typing import Any

import numpy as np

from gbdt._runtime import format_html_table, format_text_table, set_module
from stacking._base_learner import BaseLearner
from stacking._blending import Blend
from stacking._fitted_stack import FittedStack

_COST_KEYS = "fit_seconds", "row_seconds", "latency", "bytes"
# An error may quote a value of X, which the pickle of a stack must not contain.
_QUOTED_TEXT = re.compile(r"""(?<!\w)['"].*""", re.DOTALL)


@set_module("stacking")
class MemberFailedWarning(UserWarning):
    """A base learner raised an exception, and the stack was fitted without it."""


@set_module("stacking")
class Leaderboard(list[dict[str, Any]]):
    """A list with one dictionary per base learner, layer and stack, printed as a table.

    The keys are `name`, `layer`, `loss` (out-of-fold log loss or root mean squared error), `weight`
    (in the final blend), `kept`, `fit_seconds`, `row_seconds` (batch prediction time per row),
    `latency` (measured only with `latency_budget`), `bytes` and `note`.
    """

    def add_layer(
        self, depth: int, base_learners: list[BaseLearner], loss: float, status: str = ""
    ) -> None:
        for base_learner in base_learners:
            note = (
                f"{type(base_learner.error).__name__}: {base_learner.error}"
                if base_learner.error
                else ""
            )
            self._add_row(
                base_learner.name,
                depth,
                base_learner.loss,
                [base_learner],
                _QUOTED_TEXT.sub("...", note),
            )
            if base_learner.error and not base_learner.is_error_expected:
                message = f"the stack is fitted without {base_learner.name!r}, which raised {note}"
                warnings.warn(message, MemberFailedWarning, stacklevel=2)
        fitted = [base_learner for base_learner in base_learners if base_learner.error is None]
        self._add_row(f"layer {depth}", depth, loss, fitted, status)

    def add_stack(self, stack: FittedStack, loss: float) -> None:
        combiner, depth = stack.combiner, len(stack.layers)
        if isinstance(combiner, Blend):
            weights = dict(
                zip(
                    (learner.name for learner in combiner.base_learners),
                    combiner.weights.tolist(),
                    strict=True,
                )
            )
            base_learners = stack.base_learners
        else:
            weights = dict.fromkeys(
                (base_learner.name for base_learner in combiner.base_learners), np.nan
            )
            base_learners = [*stack.base_learners, combiner.learner]
        self._add_row("stack", depth, loss, base_learners, "")
        kept_names = {learner.name for learner in base_learners} | {
            "stack",
            *(f"layer {d + 1}" for d in range(depth)),
        }
        for row in self:
            is_base_learner = not (row["name"] == "stack" or row["name"] == f"layer {row['layer']}")
            row["weight"] = weights.get(row["name"], 0.0) if is_base_learner else np.nan
            row["kept"] = row["name"] in kept_names

    def _add_row(
        self, name: str, layer: int, loss: float, base_learners: list[BaseLearner], note: str
    ) -> None:
        costs = {
            key: float(sum(getattr(base_learner, key) for base_learner in base_learners))
            for key in _COST_KEYS
        }
        row = {"name": name, "layer": layer, "loss": loss, "weight": np.nan, "kept": False}
        self.append(row | costs | {"note": note})

    def __repr__(self) -> str:
        return format_text_table(self._make_table_rows())

    def _repr_html_(self) -> str:
        return format_html_table(self._make_table_rows())

    def _make_table_rows(self) -> list[list[str]]:
        keys = (
            [key for key in self[0] if any(_format_value(row[key]) for row in self)] if self else []
        )
        return [keys, *([_format_value(row[key]) for key in keys] for row in self)]


def _format_value(value: Any) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.5g}"
    return str(value).partition("\n")[0]
