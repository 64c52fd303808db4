"""Prints parameters.md from the declarations of the parameters."""

import inspect
from typing import Any

import bagging
import gbdt
from gbdt._runtime import get_parameter_specs

ESTIMATORS_BY_FAMILY: dict[str, dict[str, Any]] = {
    "Boosting": {
        "regressor": gbdt.GBDTRegressor,
        "classifier": gbdt.GBDTClassifier,
        "ranker": gbdt.GBDTRanker,
    },
    "Forests": {
        "regressors": bagging.RandomForestRegressor,
        "classifiers": bagging.RandomForestClassifier,
        "extra trees": bagging.ExtraTreesRegressor,
    },
    "AdaBoost": {"regressor": gbdt.AdaBoostRegressor, "classifier": gbdt.AdaBoostClassifier},
}

print("# Parameters\n\n<!-- Written by `make docs`. -->")
for family, estimators in ESTIMATORS_BY_FAMILY.items():
    print(f"\n## {family}\n\n| Name | Default | Values | Meaning |\n| --- | --- | --- | --- |")
    signatures = {
        label: inspect.signature(estimator_class).parameters
        for label, estimator_class in estimators.items()
    }
    for name, _, allowed_values, description in get_parameter_specs(
        next(iter(estimators.values()))._parameter_table
    ):
        defaults = {
            label: signature[name].default
            for label, signature in signatures.items()
            if name in signature
        }
        default = next(iter(defaults.values()))
        overrides = "".join(
            f"; `{value!r}` for {label}" for label, value in defaults.items() if value != default
        )
        note = "" if len(defaults) == len(estimators) else f" For the {' and the '.join(defaults)}."
        values = [f"`{name}`", f"`{default!r}`{overrides}", allowed_values, description + note]
        print(f"| {' | '.join(values)} |")
