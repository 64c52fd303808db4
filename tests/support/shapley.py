"""Shapley values by enumeration of all coalitions."""

from itertools import combinations
from math import comb

import numpy as np


def compute_exact_shapley_values(value_function, player_count):
    """Returns Shapley and interaction values, evaluating `value_function` on every coalition."""
    coalitions = [
        frozenset(coalition)
        for size in range(player_count + 1)
        for coalition in combinations(range(player_count), size)
    ]
    payoffs = {coalition: np.atleast_1d(value_function(coalition)) for coalition in coalitions}
    interactions = np.zeros((player_count, player_count, len(payoffs[coalitions[0]])))
    values = np.zeros(interactions.shape[1:])
    for coalition in coalitions:
        for i in set(range(player_count)) - coalition:
            values[i] += (payoffs[coalition | {i}] - payoffs[coalition]) / (
                player_count * comb(player_count - 1, len(coalition))
            )
            for j in set(range(player_count)) - coalition - {i}:
                interaction = (
                    payoffs[coalition | {i, j}]
                    - payoffs[coalition | {i}]
                    - payoffs[coalition | {j}]
                    + payoffs[coalition]
                )
                interactions[i, j] += interaction / (
                    2 * (player_count - 1) * comb(player_count - 2, len(coalition))
                )
    interactions[range(player_count), range(player_count)] = values - interactions.sum(axis=1)
    return values.squeeze(), interactions.squeeze()
