"""Each library configured for equal work: leaf-wise trees, learning rate 0.1, 255 bins, L2 of 1.

A factory takes a job and returns a `fit` function, so that imports are not timed. `fit`
includes binning, and returns a function that predicts means or class probabilities.
"""

from collections.abc import Callable, Collection
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from benches.harness.job import (
    L2_REGULARIZATION,
    LEARNING_RATE,
    MAX_BINS,
    MIN_HESSIAN,
    MIN_SAMPLES_LEAF,
    Array,
    Fit,
    Job,
    Predict,
)
from benches.harness.timing import (
    FitMeasurement,
    Score,
    compute_test_loss,
    run_in_subprocess,
    time_fit,
)


def _make_estimator_fit(job: Job, estimator: Any, **arguments: Any) -> Fit:
    def fit(X: Array, y: Array) -> Predict:
        eval_sets = {"eval_sets": job.make_eval_sets(X, y)} if job.eval_set_count else {}
        fitted = estimator.fit(*job.select_training_rows(X, y), **arguments, **eval_sets)
        fitted = fitted.refit_leaves(X, y, decay=0) if job.refits_leaves else estimator
        predict: Predict = fitted.predict_proba if job.is_classification else fitted.predict
        if getattr(estimator, "loss", None) == "gaussian":
            predict = estimator.model_.predict
        return predict

    return fit


def _get_sklearn_parameters(job: Job) -> dict[str, Any]:
    return {
        "loss": job.loss,
        "learning_rate": LEARNING_RATE,
        "max_leaf_nodes": job.leaf_count,
        "min_samples_leaf": MIN_SAMPLES_LEAF,
        "l2_regularization": L2_REGULARIZATION,
        "max_bins": MAX_BINS,
        "early_stopping": False,
        "random_state": 0,
    }


def _make_gbdt_fit(job: Job, **variant_parameters: Any) -> Fit:
    import gbdt

    estimator_class: Any = gbdt.GBDTClassifier if job.is_classification else gbdt.GBDTRegressor
    parameters = _get_sklearn_parameters(job) | job.get_parameters("gbdt") | variant_parameters
    if job.subsample < 1:
        parameters |= {"subsample": job.subsample, "sampling": "gradient"}
    if parameters["loss"] in ("lambdarank", "pairwise", "map"):
        estimator_class = gbdt.GBDTRanker
    return _make_estimator_fit(
        job,
        estimator_class(job.tree_count, n_jobs=job.thread_count, device=job.device, **parameters),
        **job.get_dataset_arguments("gbdt"),
    )


def _make_sklearn_fit(job: Job) -> Fit:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    estimator_class = (
        HistGradientBoostingClassifier if job.is_classification else HistGradientBoostingRegressor
    )
    parameters = _get_sklearn_parameters(job) | job.get_parameters("sklearn")
    return _make_estimator_fit(job, estimator_class(max_iter=job.tree_count, **parameters))


def convert_to_categorical(X: Any, dtypes: Any = None) -> tuple[Any, Any]:
    """Converts string columns to pandas categoricals, as LightGBM and XGBoost require.

    Returns the table and its categorical dtypes. For test data, pass the training `dtypes`.
    """
    if not hasattr(X, "select_dtypes"):
        return X, None
    if dtypes is None:
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
        return X, X.select_dtypes("category").dtypes
    masked_columns = {
        name: X[name].where(X[name].isin(dtype.categories)) for name, dtype in dtypes.items()
    }
    return X.assign(**masked_columns).astype(dtypes), dtypes


def _make_lightgbm_fit(job: Job, **variant_parameters: Any) -> Fit:
    import lightgbm

    parameters = {
        "objective": job.select_by_task("binary", "multiclass", "regression", "poisson"),
        "num_class": job.class_count if job.task == "multiclass" else 1,
        "learning_rate": LEARNING_RATE,
        "num_leaves": job.leaf_count,
        "max_bin": MAX_BINS,
        "min_data_in_leaf": MIN_SAMPLES_LEAF,
        "lambda_l2": L2_REGULARIZATION,
        "num_threads": job.thread_count,
        "verbose": -1,
        **variant_parameters,
        **job.get_parameters("lightgbm"),
    }
    if job.subsample < 1:
        half_subsample = job.subsample / 2
        parameters |= {
            "data_sample_strategy": "goss",
            "top_rate": half_subsample,
            "other_rate": half_subsample,
        }
    callbacks = []
    if isinstance(parameters["learning_rate"], list):
        callbacks.append(lightgbm.reset_parameter(learning_rate=parameters.pop("learning_rate")))

    def fit(X: Array, y: Array) -> Predict:
        X, dtypes = convert_to_categorical(X)
        arguments = job.get_dataset_arguments("lightgbm")
        dataset = lightgbm.Dataset(*job.select_training_rows(X, y), **arguments)
        booster = lightgbm.train(
            parameters,
            dataset,
            job.tree_count,
            [dataset.create_valid(*pair) for pair in job.make_eval_sets(X, y).values()] or None,
            callbacks=callbacks,
        )
        if job.refits_leaves:
            booster = booster.refit(X, y, decay_rate=0)
        predict: Callable[..., Any] = booster.predict
        return lambda X: predict(convert_to_categorical(X, dtypes)[0], num_threads=job.thread_count)

    return fit


def _make_xgboost_style_fit(
    job: Job, module_name: str, matrix_class_name: str, **variant_parameters: Any
) -> Fit:
    library = import_module(module_name)
    objectives = "binary:logistic", "multi:softprob", "reg:squarederror", "count:poisson"
    parameters = {
        "objective": job.select_by_task(*objectives),
        "tree_method": "hist",
        "grow_policy": "lossguide",
        "eta": LEARNING_RATE,
        "max_leaves": job.leaf_count,
        "max_depth": 0,
        "max_bin": MAX_BINS + 1,  # the default, which QuantileDMatrix also takes
        "lambda": L2_REGULARIZATION,
        # These libraries bound the hessian sum, which equals the row count for squared error.
        "min_child_weight": MIN_SAMPLES_LEAF if job.task == "regression" else 1,
        "nthread": job.thread_count,
        "device": job.device,
        **variant_parameters,
        **job.get_parameters("xgboost"),
    }
    options = {"obj": parameters.pop("objective")} if callable(parameters["objective"]) else {}
    if isinstance(rates := parameters["eta"], list):
        # The scheduler sets each round's rate after the previous round.
        parameters["eta"] = rates[0]
        options["callbacks"] = [library.callback.LearningRateScheduler([*rates[1:], rates[-1]])]
    if job.task == "multiclass":
        parameters["num_class"] = job.class_count
    if job.subsample < 1:
        parameters |= {"subsample": job.subsample, "sampling_method": "gradient_based"}

    def fit(X: Array, y: Array) -> Predict:
        X, dtypes = convert_to_categorical(X)
        arguments = job.get_dataset_arguments("xgboost")
        training_table, training_labels = job.select_training_rows(X, y)
        # A function derives its argument from the labels.
        arguments = {"label": training_labels} | {
            name: value(y) if callable(value) else value for name, value in arguments.items()
        }
        dataset = getattr(library, matrix_class_name)(
            training_table, enable_categorical=True, **arguments
        )
        evals = [(library.DMatrix(*pair), name) for name, pair in job.make_eval_sets(X, y).items()]
        eval_options = {"evals": evals, "verbose_eval": False} if evals else {}
        booster = library.train(parameters, dataset, job.tree_count, **options, **eval_options)
        if job.refits_leaves:
            refresh_parameters = parameters | {"process_type": "update", "updater": "refresh"}
            del refresh_parameters["tree_method"]
            booster = library.train(
                refresh_parameters, library.DMatrix(X, y), job.tree_count, xgb_model=booster
            )
        predict: Predict = getattr(booster, "inplace_predict", booster.predict)
        return lambda X: predict(convert_to_categorical(X, dtypes)[0])

    return fit


def _make_bonsai_fit(job: Job) -> Fit:
    import bonsai

    parameters: dict[str, Any] = {
        "n_iters": job.tree_count,
        "learning_rate": LEARNING_RATE,
        "max_depth": 64,
        "max_leaves": job.leaf_count,
        "max_bin": MAX_BINS,
        "n_threads": job.thread_count,
        "device": job.device,
        "params": {
            "tree.lambda_l2": L2_REGULARIZATION,
            "tree.min_data_in_leaf": MIN_SAMPLES_LEAF,
            "tree.min_child_hess": MIN_HESSIAN,
        },
    }
    if job.subsample < 1:
        half_subsample = job.subsample / 2
        parameters["sampler"] = "goss"
        parameters["params"] |= {
            "sampler.top_rate": half_subsample,
            "sampler.other_rate": half_subsample,
        }
    parameters["params"] |= job.get_parameters("bonsai")
    if job.is_classification:
        return _make_estimator_fit(job, bonsai.BonsaiClassifier(**parameters))
    objective = "poisson" if job.task == "poisson" else "mse"
    return _make_estimator_fit(job, bonsai.BonsaiRegressor(objective=objective, **parameters))


def _make_catboost_fit(job: Job) -> Fit:
    import catboost

    estimator_class = (
        catboost.CatBoostClassifier if job.is_classification else catboost.CatBoostRegressor
    )
    estimator = estimator_class(
        loss_function=job.get_parameters("catboost").get("loss_function")
        or job.select_by_task("Logloss", "MultiClass", "RMSE", "Poisson"),
        iterations=job.tree_count,
        learning_rate=LEARNING_RATE,
        border_count=MAX_BINS - 1,
        l2_leaf_reg=L2_REGULARIZATION,
        bootstrap_type="MVS",
        subsample=job.subsample,
        leaf_estimation_iterations=1,
        thread_count=job.thread_count,
        verbose=False,
        allow_writing_files=False,
        depth=job.leaf_count.bit_length(),  # its trees are symmetric
    )
    fit = _make_estimator_fit(job, estimator)
    if "catboost" not in job.library_parameters:
        return fit
    return lambda X, y: partial(_predict_mean_and_std, fit(X, y))


def _predict_mean_and_std(predict: Predict, X: Array) -> Array:
    return predict(X) ** [1, 0.5]


_QUANTIZATION_PARAMETERS: dict[str, Any] = {"use_quantized_grad": True, "num_grad_quant_bins": 16}

# A key is the library's import name, optionally followed by "/" and a variant.
BOOSTERS: dict[str, Callable[[Job], Fit]] = {
    "gbdt": _make_gbdt_fit,
    "gbdt/exact": partial(_make_gbdt_fit, split_search="exact"),
    "lightgbm": partial(_make_lightgbm_fit, force_row_wise=True),
    "lightgbm/columns": partial(_make_lightgbm_fit, force_col_wise=True),
    "lightgbm/quantized": partial(
        _make_lightgbm_fit, force_row_wise=True, **_QUANTIZATION_PARAMETERS
    ),
    "lightgbm/quantized-columns": partial(
        _make_lightgbm_fit, force_col_wise=True, **_QUANTIZATION_PARAMETERS
    ),
    "xgboost": partial(
        _make_xgboost_style_fit, module_name="xgboost", matrix_class_name="QuantileDMatrix"
    ),
    "sklearn": _make_sklearn_fit,
    "bonsai": _make_bonsai_fit,
    "hessboost": partial(
        _make_xgboost_style_fit, module_name="hessboost", matrix_class_name="DMatrix"
    ),
    "hessboost/quantized": partial(
        _make_xgboost_style_fit,
        module_name="hessboost",
        matrix_class_name="DMatrix",
        **_QUANTIZATION_PARAMETERS,
    ),
    "catboost": _make_catboost_fit,
}


def filter_installed(names: list[str], supported_names: Collection[str] = BOOSTERS) -> list[str]:
    """Returns the installed libraries among `names`, and prints the names of the others."""
    if unknown_names := set(names) - set(supported_names):
        raise SystemExit(
            f"unknown libraries {sorted(unknown_names)}; choose from {list(supported_names)}"
        )
    installed_names = [name for name in names if find_spec(name.partition("/")[0])]
    if missing_names := [name for name in names if name not in installed_names]:
        print(f"Skipped because not installed: {', '.join(missing_names)}")
    return installed_names


def measure_booster(
    library: str, job: Job, path: Path, simd: str = "", score: Score | None = None
) -> FitMeasurement:
    """Measures one fit in a subprocess. `score` overrides the task's default test loss."""
    make_fit = partial(_make_fit, library, job)
    return run_in_subprocess(
        job.thread_count, simd, time_fit, make_fit, path, score or partial(compute_test_loss, job)
    )


def _make_fit(name: str, job: Job) -> Fit:
    return BOOSTERS[name](job)
