"""The constructor defaults of the forests and of AdaBoost match the core's parameter tables."""

import pytest

from bagging import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from gbdt import AdaBoostClassifier, AdaBoostRegressor, _core

# These defaults follow scikit-learn, where they differ between the estimators that share a table.
FOREST_OVERRIDES = {"random_state": None}
CLASSIFIER_OVERRIDES = {"criterion": "gini", "max_features": "sqrt"}
EXTRA_TREES_OVERRIDES = {"bootstrap": False}


@pytest.mark.parametrize(
    ("estimator_class", "expected_overrides"),
    [
        (AdaBoostClassifier, {}),
        (AdaBoostRegressor, {}),
        (RandomForestRegressor, FOREST_OVERRIDES),
        (RandomForestClassifier, FOREST_OVERRIDES | CLASSIFIER_OVERRIDES),
        (ExtraTreesRegressor, FOREST_OVERRIDES | EXTRA_TREES_OVERRIDES),
        (ExtraTreesClassifier, FOREST_OVERRIDES | CLASSIFIER_OVERRIDES | EXTRA_TREES_OVERRIDES),
    ],
)
def test_constructor_defaults_match_the_parameter_table(estimator_class, expected_overrides):
    defaults = estimator_class().get_params(deep=False)
    overrides = {
        spec.name: defaults[spec.name]
        for spec in _core.describe_parameters(estimator_class._parameter_table)
        if spec.name in defaults and repr(defaults[spec.name]) != spec.default_value
    }
    assert overrides == expected_overrides
