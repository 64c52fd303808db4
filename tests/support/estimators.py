"""A small estimator of each family, and its training data."""

from functools import partial

import numpy as np
from sklearn.base import clone, is_classifier

import bagging
import gbdt
import stacking
from tests.support.datasets import make_mixed_frame


def make_estimator(family, suffix):
    def make_factory(package, name):
        return partial(getattr(package, name + suffix), random_state=0)

    booster, forest = make_factory(gbdt, "GBDT"), make_factory(bagging, "RandomForest")
    base_estimators = [("booster", booster(20, learning_rate=0.4)), ("forest", forest(5))]
    return {
        "booster": partial(booster, 40, learning_rate=0.3, min_samples_leaf=3),
        "default": booster,
        "forest": partial(forest, 15),
        "extra trees": partial(make_factory(bagging, "ExtraTrees"), 15),
        "adaboost": partial(make_factory(gbdt, "AdaBoost"), n_estimators=15, max_depth=5),
        "bagging": partial(make_factory(bagging, "Bagging"), n_estimators=6),
        "boosting": partial(make_factory(gbdt, "Boosting"), n_estimators=15, learning_rate=0.5),
        "stack": partial(make_factory(stacking, "Stacking"), base_estimators, cv=3),
    }[family]()


NATIVE_FAMILIES = ["booster", "default", "forest", "extra trees", "adaboost", "stack"]
FAMILIES = [*NATIVE_FAMILIES, "bagging", "boosting"]


def fit_clone(estimator, X, signal, *weights, **keywords):
    """Fits a clone of `estimator` to `signal`, or to `signal > 0` for a classifier."""
    y = np.asarray(signal) > 0 if is_classifier(estimator) else signal
    return clone(estimator).fit(X, y, *weights, **keywords)


def predict_scores(fitted, X):
    """Returns one score per row: the last class's probability, or the regression prediction."""
    return fitted.predict_proba(X)[:, -1] if is_classifier(fitted) else fitted.predict(X)


def set_nested_params(estimator, **parameters):
    """Sets `parameters` on `estimator` and on each nested estimator that accepts them."""
    names = estimator.get_params()
    nested_parameters = {
        key: parameters[name] for key in names if (name := key.split("__")[-1]) in parameters
    }
    return estimator.set_params(**nested_parameters)


FRAME, SIGNAL = make_mixed_frame(300)
SIGNAL -= np.median(SIGNAL)
