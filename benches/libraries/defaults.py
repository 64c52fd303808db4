"""Each library with default parameters, except for the loss and the thread count.

A factory takes a job and returns `fit(X, y, weights)`, which returns the model and a function that
predicts means or class probabilities. String columns are passed in each library's preferred format.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from benches.harness.job import Array, Job, Predict
from benches.libraries.boosters import convert_to_categorical

Fit = Callable[[Any, Array, Array | None], tuple[Any, Predict]]


def _get_predict_method(job: Job, model: Any) -> Predict:
    predict: Predict = model.predict_proba if job.is_classification else model.predict
    return predict


def _make_gbdt_fit(job: Job, effort: str) -> Fit:
    import gbdt

    estimator_class: Any = gbdt.GBDTClassifier if job.is_classification else gbdt.GBDTRegressor

    def fit(X: Any, y: Array, weights: Array | None) -> tuple[Any, Predict]:
        estimator = estimator_class(loss=job.loss, effort=effort, n_jobs=job.thread_count).fit(
            X, y, weights
        )
        return estimator.model_, _get_predict_method(job, estimator)

    return fit


def _make_categorical_fit(job: Job, make_estimator: Callable[[], Any]) -> Fit:
    def fit(X: Any, y: Array, weights: Array | None) -> tuple[Any, Predict]:
        X, dtypes = convert_to_categorical(_sanitize_column_names(X))
        model = make_estimator().fit(X, y, sample_weight=weights)
        return model, lambda X: _get_predict_method(job, model)(
            convert_to_categorical(_sanitize_column_names(X), dtypes)[0]
        )

    return fit


def _sanitize_column_names(X: Any) -> Any:
    return X.set_axis([f"c{j}" for j in range(X.shape[1])], axis=1) if hasattr(X, "set_axis") else X


def _make_lightgbm_fit(job: Job) -> Fit:
    import lightgbm

    estimator_class = lightgbm.LGBMClassifier if job.is_classification else lightgbm.LGBMRegressor
    objective = "poisson" if job.task == "poisson" else None
    return _make_categorical_fit(
        job, partial(estimator_class, objective=objective, n_jobs=job.thread_count, verbose=-1)
    )


def _make_xgboost_fit(job: Job) -> Fit:
    import xgboost

    estimator_class = xgboost.XGBClassifier if job.is_classification else xgboost.XGBRegressor
    objective = {"objective": "count:poisson"} if job.task == "poisson" else {}
    return _make_categorical_fit(
        job, partial(estimator_class, n_jobs=job.thread_count, enable_categorical=True, **objective)
    )


def _make_string_fit(job: Job, make_estimator: Callable[[], Any]) -> Fit:
    def fill_missing_strings(X: Any, string_columns: list[str]) -> Any:
        return (
            X.fillna(dict.fromkeys(string_columns, "")).astype(
                dict.fromkeys(string_columns, object)
            )
            if string_columns
            else X
        )

    def fit(X: Any, y: Array, weights: Array | None) -> tuple[Any, Predict]:
        string_columns = (
            list(X.select_dtypes(exclude=["number", "bool"])) if hasattr(X, "columns") else []
        )
        categorical_indices = [X.columns.get_loc(name) for name in string_columns] or None
        model = make_estimator()
        model.fit(
            fill_missing_strings(X, string_columns),
            y,
            cat_features=categorical_indices,
            sample_weight=weights,
        )
        return model, lambda X: _get_predict_method(job, model)(
            fill_missing_strings(X, string_columns)
        )

    return fit


def _make_catboost_fit(job: Job) -> Fit:
    import catboost

    estimator_class = (
        catboost.CatBoostClassifier if job.is_classification else catboost.CatBoostRegressor
    )
    loss = {"loss_function": "Poisson"} if job.task == "poisson" else {}
    logging_parameters = {"verbose": False, "allow_writing_files": False}
    return _make_string_fit(
        job, partial(estimator_class, thread_count=job.thread_count, **logging_parameters, **loss)
    )


def _make_chimeraboost_fit(job: Job) -> Fit:
    import chimeraboost

    estimator_class = (
        chimeraboost.ChimeraBoostClassifier
        if job.is_classification
        else chimeraboost.ChimeraBoostRegressor
    )
    loss = {"loss": "Poisson"} if job.task == "poisson" else {}
    return _make_string_fit(
        job, partial(estimator_class, thread_count=job.thread_count, random_state=0, **loss)
    )


# A key is the library's import name, optionally followed by "/" and a variant.
DEFAULT_BOOSTERS: dict[str, Callable[[Job], Fit]] = {
    **{
        f"gbdt/{effort}": partial(_make_gbdt_fit, effort=effort)
        for effort in ("quick", "default", "best")
    },
    "lightgbm": _make_lightgbm_fit,
    "xgboost": _make_xgboost_fit,
    "catboost": _make_catboost_fit,
    "chimeraboost": _make_chimeraboost_fit,
}
PEERS = [name for name in DEFAULT_BOOSTERS if not name.startswith("gbdt")]
