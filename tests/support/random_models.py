"""Random model graphs with every kind of derived feature."""

import numpy as np

import gbdt

CATEGORY_COUNT = 3
NUMERIC_COLUMNS, CATEGORICAL_COLUMNS = [0, 1, 2], [3, 4]


class GraphBuilder:
    """Builds a model of three numeric and two categorical columns. Methods return new slots."""

    def __init__(self, fields=None):
        categorical = {"categorical": True, "levels": list(range(CATEGORY_COUNT))}
        self.fields = fields or [{}] * 3 + [categorical] * 2
        self.nodes, self.slot_count = [], len(self.fields)

    def add_node(self, output_count, **node):
        self.nodes.append(node)
        self.slot_count += output_count
        return list(range(self.slot_count - output_count, self.slot_count))

    def add_cross(self, operation, left, right, **fields):
        return self.add_node(1, kind="cross", operation=operation, left=left, right=right, **fields)

    def add_pair_lookup(self, means, counts):
        """`means` and `counts` are indexed by category pair. A count of 0 marks an unseen pair."""
        radix = CATEGORY_COUNT + 2
        first, second = np.nonzero(counts)
        keys = (first + 1) * radix + second + 1
        (joint,) = self.add_node(
            1, kind="joint", columns=CATEGORICAL_COLUMNS, radices=[radix] * 2, keys=keys
        )
        values = np.column_stack([means[first, second], counts[first, second]])
        return self.add_node(
            2, kind="lookup", column=joint, width=2, values=np.pad(values, ((1, 1), (0, 0)))
        )

    def add_linear(self, inputs, weights, limit=np.inf, centers=0.0, **fields):
        weights = np.atleast_2d(weights)
        bounds = {"lows": -limit, "highs": limit, "centres": centers}
        arrays = {name: np.broadcast_to(value, len(inputs)) for name, value in bounds.items()}
        return self.add_node(
            len(weights), kind="linear", inputs=inputs, weights=weights, **arrays, **fields
        )

    def add_ensemble(self, trees, output_count=1):
        return self.add_node(output_count, kind="ensemble", start=[0.5] * output_count, trees=trees)

    def build_model(self, score_slots):
        nodes = [*self.nodes, {"kind": "link", "inputs": score_slots}]
        return gbdt.Model._from_graph({"schema": {"fields": self.fields}, "nodes": nodes})


def make_full_tree(slots, thresholds, values, **fields):
    """A complete binary tree, with its splits in breadth-first order."""
    split_count = len(slots)
    children = np.arange(1, 2 * split_count + 1)
    children = np.where(children < split_count, children, ~(children - split_count))
    return {
        "slot": slots,
        "threshold": thresholds,
        "left": children[::2],
        "right": children[1::2],
        "set": np.full(split_count, -1),
        "cover": np.ones(split_count + 1),
        "value": values,
        **fields,
    }


def make_rows(row_count, seed):
    """Rows with missing values, zero denominators and unseen categories."""
    rng = np.random.default_rng(seed)
    X = np.column_stack(
        [rng.normal(size=(row_count, 3)).round(1), rng.integers(4, size=(row_count, 2))]
    )
    return np.where(rng.random(X.shape) < 0.1, np.nan, X)


def make_random_model(seed=0):
    """Two raw scores from trees and a linear term, both of which read every kind of slot."""
    rng, builder = np.random.default_rng(seed), GraphBuilder()
    centers = {"left_center": 0.1, "right_center": 0.2}
    statistics = builder.add_node(2, kind="lookup", column=3, width=2, values=rng.normal(size=10))
    crosses = [
        *builder.add_cross("sum", 0, 1, factor=-0.5, **centers),
        *builder.add_cross("product", 2, 0, **centers),
        *builder.add_cross("ratio", 1, 2, **centers),
        *builder.add_cross("sum", statistics[0], 1, **centers),
    ]
    pair = builder.add_pair_lookup(rng.normal(size=(3, 3)), rng.integers(3, size=(3, 3)))
    trees = []
    for index in range(6):
        slots = [*NUMERIC_COLUMNS, *statistics, *(crosses + pair if index > 0 else [])]
        options = {"missing_left": rng.integers(2, size=31), "first_output": index % 2}
        thresholds = rng.normal(size=31).round(1)
        trees.append(
            make_full_tree(rng.choice(slots, 31), thresholds, rng.normal(size=32), **options)
        )
    tree_scores = builder.add_ensemble(trees, 2)
    inputs = [0, 2, statistics[0], pair[0]]
    linear_scores = builder.add_linear(
        inputs, rng.normal(size=(2, 4)), 1.0, rng.normal(size=4), gains=np.ones(4)
    )
    weights = np.hstack([np.eye(2), np.eye(2) / 2])
    return builder.build_model(builder.add_linear(tree_scores + linear_scores, weights))
