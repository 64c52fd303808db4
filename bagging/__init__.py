"""Random forests on the native tree builder, and bagging of any scikit-learn estimator."""

from bagging._bagging import BaggingClassifier, BaggingRegressor
from bagging._forest_classifier import ExtraTreesClassifier, RandomForestClassifier
from bagging._forest_regressor import ExtraTreesRegressor, RandomForestRegressor

__all__ = [
    "BaggingClassifier",
    "BaggingRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
]
