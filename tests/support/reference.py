"""A brute-force float64 tree grower on unbinned values: the oracle for the native grower."""

from dataclasses import dataclass

import numpy as np


@dataclass
class SplitEvaluator:
    min_samples_leaf: int = 20
    l1: float = 0.0
    l2: float = 0.0

    def soft_threshold(self, gradient):
        return np.sign(gradient) * np.maximum(np.abs(gradient) - self.l1, 0)

    def compute_leaf_value(self, g, h):
        return -self.soft_threshold(g.sum()) / (h.sum() + self.l2)

    def compute_gain(self, g, h, left):
        gradient_sums = [(g[rows].sum(), h[rows].sum()) for rows in (left, ~left, slice(None))]
        node_gains = [self.soft_threshold(G) ** 2 / (H + self.l2) for G, H in gradient_sums]
        return node_gains[0] + node_gains[1] - node_gains[2]

    def find_best_split(self, X, g, h):
        """Returns the best split's gain and left mask, over all thresholds and NaN directions."""
        best = (0.0, None)
        for x in X.T:
            missing = np.isnan(x)
            for value in np.unique(x[~missing]):
                for left in (x <= value, (x <= value) | missing)[: 1 + missing.any()]:
                    if min(left.sum(), (~left).sum()) >= self.min_samples_leaf:
                        gain = self.compute_gain(g, h, left)
                        best = (gain, left) if gain > best[0] else best
        return best


def grow_tree(X, g, h, evaluator, max_leaves, max_depth=np.inf):
    """Returns the row indices of each leaf."""

    def make_leaf(rows, depth):
        best_split = (
            evaluator.find_best_split(X[rows], g[rows], h[rows])
            if depth < max_depth
            else (0.0, None)
        )
        return (*best_split, rows, depth)

    leaves = [make_leaf(np.arange(len(X)), 0)]
    while len(leaves) < max_leaves:
        best_index = max(range(len(leaves)), key=lambda i: leaves[i][0])
        if leaves[best_index][1] is None:
            break
        _, left, rows, depth = leaves.pop(best_index)
        leaves += [make_leaf(rows[left], depth + 1), make_leaf(rows[~left], depth + 1)]
    return [rows for _, _, rows, _ in leaves]


def route_rows(tree, X):
    """Returns (row indices, left mask) for each split, and the row indices of each leaf."""
    splits, leaves = {}, {}
    stack = [(0 if len(tree["left"]) else -1, np.arange(len(X)))]
    while stack:
        node, rows = stack.pop()
        if node < 0:
            leaves[~node] = rows
            continue
        x = X[rows, tree["column"][node]].astype(np.float64)
        left = np.where(np.isnan(x), tree["missing_left"][node], x <= tree["threshold"][node])
        splits[node] = (rows, left)
        stack += [(tree["left"][node], rows[left]), (tree["right"][node], rows[~left])]
    return [splits[i] for i in sorted(splits)], [leaves[i] for i in sorted(leaves)]


def predict_tree(tree, X):
    values = np.empty((len(X), tree["value"].shape[1]))
    for value, rows in zip(tree["value"], route_rows(tree, X)[1], strict=True):
        values[rows] = value
    return values


def sum_tree_predictions(model, X, output_count=1):
    total = np.zeros((len(X), output_count))
    for tree in model.trees():
        values = predict_tree(tree, X)
        total[:, tree["first_output"] : tree["first_output"] + values.shape[1]] += values
    return total
