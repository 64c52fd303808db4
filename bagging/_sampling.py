"""Row and column sampling for the base estimators of a bagging ensemble."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from gbdt import _core
from gbdt._data import Array
from gbdt._runtime import VersionedState


@dataclass(frozen=True)
class IndexSampler(VersionedState):
    """Samples `sample_size` indices below `population_size`."""

    population_size: int
    sample_size: int
    with_replacement: bool

    @property
    def selects_all(self) -> bool:
        return not self.with_replacement and self.sample_size == self.population_size

    def sample_counts(self, rng: np.random.Generator) -> Array:
        """Return the number of times that each index is drawn."""
        return np.bincount(
            rng.choice(self.population_size, self.sample_size, self.with_replacement),
            minlength=self.population_size,
        )


def make_index_sampler(
    name: str, value: Any, population_size: int, unit_name: str, with_replacement: bool
) -> IndexSampler:
    """Make a sampler from `value`: a count, a fraction, or None for all."""
    if value is None:
        return IndexSampler(population_size, population_size, with_replacement)
    if isinstance(value, Integral) and 1 <= int(value) <= population_size and value is not True:
        return IndexSampler(population_size, int(value), with_replacement)
    if isinstance(value, Real) and not isinstance(value, Integral) and 0 < float(value) <= 1:
        return IndexSampler(
            population_size, max(int(float(value) * population_size), 1), with_replacement
        )
    raise ValueError(
        f"{name} must be a fraction in (0, 1] or a count of at most the {population_size} "
        f"{unit_name}, not {value!r}"
    )


@dataclass(frozen=True, eq=False)
class BootstrapSampler(VersionedState):
    """Regenerates the samples of one fit on demand, so that no row indices are stored.

    A sampling unit is a group if there are groups, and otherwise a row.
    """

    seed: int
    has_weight: Array  # for each row, whether its weight is positive
    unit_ids: Array | None  # the group index of each row with positive weight
    unit_sampler: IndexSampler
    column_sampler: IndexSampler
    sampling_weights: Array | None = None  # of the units; None for uniform draws

    @property
    def weighted_rows(self) -> Array:
        return np.flatnonzero(self.has_weight)

    def sample_row_counts(self, estimator_index: int) -> Array:
        """Return the number of times that each of `weighted_rows` is drawn."""
        return self._expand_to_rows(self._sample_units(estimator_index)[0])

    def compute_estimator_weights(self, estimator_index: int, weights: Array) -> Array:
        """Return each row's draw count times the part of its weight that sampling omits."""
        counts, expected_counts = self._sample_units(estimator_index)
        factors = np.zeros(len(weights))
        factors[self.has_weight] = self._expand_to_rows(counts / expected_counts)
        return factors * weights

    def _expand_to_rows(self, unit_values: Array) -> Array:
        return unit_values if self.unit_ids is None else unit_values[self.unit_ids]

    def _sample_units(self, estimator_index: int) -> tuple[Array, Array | float]:
        """Return each unit's draw count, and a value proportional to its expectation."""
        weights = self.sampling_weights
        population_size = self.unit_sampler.population_size
        sample_size = self.unit_sampler.sample_size
        if weights is None:
            return self.unit_sampler.sample_counts(self._make_stream_rng(estimator_index, 0)), 1.0
        if self.unit_sampler.with_replacement:
            seed = int(self.seed) % 2**64
            draw_counts = _core.sample_bag_counts(
                seed,
                estimator_index,
                unit_count=population_size,
                draw_count=sample_size,
                sampling_weights=weights,
            )
            return draw_counts.astype(np.intp), weights
        # Bottom-k sampling: given the next key, a unit's inclusion probability has a closed form.
        keys = self._make_stream_rng(estimator_index, 0).exponential(size=population_size) / weights
        order = np.argpartition(keys, sample_size)
        return np.bincount(order[:sample_size], minlength=population_size), -np.expm1(
            -weights * keys[order[sample_size]]
        )

    def sample_columns(self, estimator_index: int) -> Array:
        if self.column_sampler.selects_all:
            return np.arange(self.column_sampler.population_size)
        return np.flatnonzero(
            self.column_sampler.sample_counts(self._make_stream_rng(estimator_index, 1))
        )

    def make_rng(self, estimator_index: int) -> np.random.Generator:
        """Return the generator that seeds the base estimator."""
        return self._make_stream_rng(estimator_index, 2)

    def _make_stream_rng(self, estimator_index: int, stream_id: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, estimator_index, stream_id])


def make_bootstrap_sampler(
    seed: int,
    weights: Array,
    groups: Array | None,
    inferred_groups: Array | None,
    max_samples: Any,
    bootstrap: bool,
    column_sampler: IndexSampler,
) -> BootstrapSampler:
    """Make a sampler that draws groups, or else rows, in proportion to their weight."""
    has_weight, unit_ids = weights > 0, None
    unit_count = row_count = int(has_weight.sum())
    if (group_ids := inferred_groups if groups is None else groups) is not None:
        unique_ids, unit_ids = np.unique(group_ids[has_weight], return_inverse=True)
        unit_count = len(unique_ids)
    if groups is None:  # inferred groups are invisible to the user, so max_samples counts rows
        row_sample_size = make_index_sampler(
            "max_samples", max_samples, row_count, "rows", bootstrap
        ).sample_size
        unit_sampler = IndexSampler(
            unit_count, -(-row_sample_size * unit_count // row_count), bootstrap
        )
    else:
        unit_sampler = make_index_sampler(
            "max_samples", max_samples, unit_count, "groups", bootstrap
        )
    sampling_weights = _core.compute_sampling_weights(weights[has_weight], unit_ids)
    if unit_sampler.selects_all or not len(sampling_weights):
        return BootstrapSampler(seed, has_weight, unit_ids, unit_sampler, column_sampler)
    if unit_ids is not None:  # the core orders groups by their first rows
        first_rows = np.unique(unit_ids, return_index=True)[1]
        sampling_weights = sampling_weights[first_rows.argsort().argsort()]
    return BootstrapSampler(
        seed, has_weight, unit_ids, unit_sampler, column_sampler, sampling_weights
    )
