"""The methods of `Model` that select rounds. csrc/model/rounds.hpp defines a round."""

import operator
from functools import cached_property
from numbers import Integral
from typing import Self, SupportsIndex

from gbdt._model.base import BaseModel

# Each cached slice holds a copy of its trees, and their prediction engines.
_MAX_CACHED_SLICE_COUNT = 4


class RoundMethods(BaseModel):
    _cached_slices: tuple[tuple[int, Self], ...] = ()  # by n_rounds, the newest first

    @property
    def n_rounds(self) -> int | None:
        """The number of boosting rounds or of a forest's trees, or None for a stack."""
        return self._round_count

    def __getitem__(self, rounds: SupportsIndex | slice) -> Self:
        """Return a model with only the selected rounds, such as `model[:100]` or `model[10:50:2]`.

        A booster's slice keeps its base scores. A forest's slice averages the selected trees.
        """
        all_rounds = range(self._get_round_count())
        if isinstance(rounds, slice):
            selected = all_rounds[rounds]
        elif -len(all_rounds) <= operator.index(rounds) < len(all_rounds):
            selected = all_rounds[rounds:][:1]
        else:
            raise IndexError(f"round {rounds} is out of range: the model has {len(all_rounds)}")
        if selected.step < 0:
            raise ValueError(f"the step of a slice of rounds must be positive, not {selected.step}")
        if not selected:
            return type(self)(self._predictor.slice_rounds(0, 0, 1))
        step = min(selected.step, len(all_rounds))
        return type(self)(self._predictor.slice_rounds(selected[0], selected[-1] + 1, step))

    @cached_property
    def _round_count(self) -> int | None:
        return self._predictor.get_round_count()

    def _get_round_count(self) -> int:
        if self._round_count is None:
            raise ValueError("a stack has no rounds to select")
        return self._round_count

    def _select_first_rounds(self, n_rounds: int | None) -> Self:
        """Returns `self[:n_rounds]`, which is cached so that its engines are compiled only once."""
        if n_rounds is None:
            return self
        check_round_count(n_rounds, self._get_round_count())
        if n_rounds == self._round_count:
            return self
        cached_slices = self._cached_slices  # immutable, so threads need no lock
        for round_count, model in cached_slices:
            if round_count == n_rounds:
                return model
        model = self[:n_rounds]
        self._cached_slices = ((n_rounds, model), *cached_slices)[:_MAX_CACHED_SLICE_COUNT]
        return model


def check_round_count(n_rounds: object, max_round_count: int, min_round_count: int = 0) -> None:
    is_integer = type(n_rounds) is int or (
        isinstance(n_rounds, Integral) and not isinstance(n_rounds, bool)
    )
    if not is_integer or n_rounds not in range(min_round_count, max_round_count + 1):
        raise ValueError(
            f"n_rounds must be None or an integer in [{min_round_count}, {max_round_count}], "
            f"not {n_rounds!r}"
        )
