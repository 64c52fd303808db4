"""The forest classes, with training data and a fingerprint of their models."""

import gbdt
from bagging import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from tests.support.datasets import make_problem

FOREST_CLASSES = [
    RandomForestClassifier,
    RandomForestRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
]


def make_forest_problem(forest_class, row_count, tree_count=10, **parameters):
    _, X, y = make_problem(
        "multiclass" if "Classifier" in forest_class.__name__ else "regression", row_count
    )
    return forest_class(tree_count, random_state=0, **parameters), X, y


def compute_forest_fingerprint():
    models = [
        make_forest_problem(RandomForestClassifier, 2000, 3, criterion="entropy"),
        *(
            make_forest_problem(forest_class, 2000, 3, categorical_features=[6])
            for forest_class in FOREST_CLASSES
        ),
        (gbdt.AdaBoostClassifier(), *make_problem("multiclass", 999)[1:]),
        (gbdt.AdaBoostRegressor(loss="exponential"), *make_problem("regression", 999)[1:]),
    ]
    return [model.fit(X, y).model_.to_bytes()[-4:].hex() for model, X, y in models]
