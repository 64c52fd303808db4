"""The gradient boosting and AdaBoost estimators."""

from gbdt._boosting.adaboost import AdaBoostClassifier, AdaBoostRegressor
from gbdt._boosting.classifier import GBDTClassifier
from gbdt._boosting.custom_objectives import CustomMetric, is_custom_loss
from gbdt._boosting.fit_arguments import FitArguments
from gbdt._boosting.gradient_boosting import BaseGradientBoosting
from gbdt._boosting.leaf_refit import refit_leaves
from gbdt._boosting.meta_estimators import BoostingClassifier, BoostingRegressor
from gbdt._boosting.ranker import GBDTRanker
from gbdt._boosting.regressor import GBDTRegressor
from gbdt._boosting.session import TrainingSession

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "BaseGradientBoosting",
    "BoostingClassifier",
    "BoostingRegressor",
    "CustomMetric",
    "FitArguments",
    "GBDTClassifier",
    "GBDTRanker",
    "GBDTRegressor",
    "TrainingSession",
    "is_custom_loss",
    "refit_leaves",
]
