"""Each library's fastest way to serve a boosted model from float32 rows.

Libraries that can load a LightGBM model all serve the same one. XGBoost serves an XGBoost model,
which gbdt also imports. bonsai-gbt and YDF load neither, so they train a model of the same size.
Those three treat category codes as numbers, which are cheaper to test. So does daal4py, which
rejects categorical splits.
"""

import ctypes
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benches.harness.job import LEARNING_RATE, Array, Predict
from benches.harness.workloads import Split, Task

_XGBOOST_OBJECTIVES = {
    "binary": "binary:logistic",
    "multiclass": "multi:softprob",
    "regression": "reg:squarederror",
    "poisson": "count:poisson",
}


@dataclass(frozen=True)
class PredictorConfig:
    split: Split
    tree_count: int
    leaf_count: int
    thread_count: int
    directory: Path  # for model files and compiled libraries
    task: Task = "binary"
    categorical_columns: tuple[int, ...] = ()

    @property
    def is_classification(self) -> bool:
        return self.task in ("binary", "multiclass")

    @property
    def class_parameters(self) -> dict[str, int]:
        is_multiclass = self.task == "multiclass"
        return {"num_class": int(self.split.y.max()) + 1} if is_multiclass else {}

    @property
    def lightgbm_file(self) -> Path:
        name = "lightgbm-categorical.txt" if self.categorical_columns else "lightgbm.txt"
        if not (path := self.directory / name).exists():
            import lightgbm

            parameters = {
                "objective": self.task,
                "num_leaves": self.leaf_count,
                "verbose": -1,
                **self.class_parameters,
            }
            dataset = lightgbm.Dataset(
                self.split.X, self.split.y, categorical_feature=list(self.categorical_columns)
            )
            lightgbm.train(parameters, dataset, self.tree_count).save_model(path)
        return path

    @property
    def xgboost_file(self) -> Path:
        if not (path := self.directory / "xgboost.ubj").exists():
            import xgboost

            parameters = {
                "objective": _XGBOOST_OBJECTIVES[self.task],
                "eta": LEARNING_RATE,
                "grow_policy": "lossguide",
                "max_leaves": self.leaf_count,
                "max_depth": 0,
                **self.class_parameters,
            }
            dataset = xgboost.QuantileDMatrix(self.split.X, self.split.y)
            xgboost.train(parameters, dataset, self.tree_count).save_model(path)
        return path


@dataclass(frozen=True)
class Predictor:
    predict_batch: Predict
    predict_row: Predict | None = None  # takes a 1D row; set if faster than a batch of one
    # The name of a loop in row_loops.cpp, and the pointers that it takes.
    native_loop: tuple[str, list[Any]] | None = None


def _make_gbdt_predictor(config: PredictorConfig, source: str) -> Predictor:
    import gbdt

    model = getattr(gbdt, f"from_{source}")(getattr(config, f"{source}_file"))
    estimator_class = gbdt.GBDTClassifier if config.is_classification else gbdt.GBDTRegressor
    estimator = estimator_class(1, n_jobs=config.thread_count)
    estimator.fit(config.split.X[:999], config.split.y[:999]).model_ = model
    model.save(path := config.directory / f"{source}.gbdt")
    predict = estimator.predict_proba if config.is_classification else estimator.predict
    return Predictor(predict, native_loop=("gbdt_loop", [os.fsencode(path)]))


def _make_lightgbm_predictor(config: PredictorConfig) -> Predictor:
    import lightgbm

    booster = lightgbm.Booster(model_file=config.lightgbm_file)
    library, fast_config = lightgbm.basic._LIB, ctypes.c_void_p()
    column_count = config.split.X.shape[1]
    library.LGBM_BoosterPredictForMatSingleRowFastInit(
        booster._handle, 0, 0, -1, 0, column_count, b"num_threads=1", ctypes.byref(fast_config)
    )
    native_loop = "lightgbm_loop", [library.LGBM_BoosterPredictForMatSingleRowFast, fast_config]
    return Predictor(
        partial(booster.predict, num_threads=config.thread_count), native_loop=native_loop
    )


def _make_xgboost_predictor(config: PredictorConfig) -> Predictor:
    import xgboost

    booster = xgboost.Booster({"nthread": config.thread_count}, model_file=config.xgboost_file)
    native_loop = "xgboost_loop", [xgboost.core._LIB.XGBoosterPredictFromDense, booster.handle]
    return Predictor(
        partial(booster.inplace_predict, validate_features=False), native_loop=native_loop
    )


def _make_hessboost_predictor(config: PredictorConfig) -> Predictor:
    import hessboost

    booster = hessboost.Booster(config.lightgbm_file)
    output = np.empty(config.class_parameters.get("num_class", 1), np.float32)
    return Predictor(booster.predict, partial(booster.predict_row, out=output))


def _make_daal4py_predictor(config: PredictorConfig) -> Predictor:
    import daal4py
    import lightgbm

    daal4py.daalinit(config.thread_count)
    booster = lightgbm.Booster(model_file=replace(config, categorical_columns=()).lightgbm_file)
    converted = daal4py.mb.convert_model(booster)
    model = converted.daal_model_
    # The algorithm classes skip the checks of `converted.predict`, and compute in float32.
    if not config.is_classification:
        regression = partial(daal4py.gbt_regression_prediction, fptype="float")
        return Predictor(lambda X: regression().compute(X, model).prediction)
    classification = partial(
        daal4py.gbt_classification_prediction,
        nClasses=converted.n_classes_,
        fptype="float",
        resultsToEvaluate="computeClassProbabilities",
    )
    return Predictor(lambda X: classification().compute(X, model).probabilities)


def _make_bonsai_predictor(config: PredictorConfig) -> Predictor:
    import bonsai

    tree_parameters = {
        "max_depth": 64,
        "max_leaves": config.leaf_count,
        "n_threads": config.thread_count,
    }
    estimator_class = (
        bonsai.BonsaiClassifier if config.is_classification else bonsai.BonsaiRegressor
    )
    estimator = estimator_class(
        n_iters=config.tree_count, learning_rate=LEARNING_RATE, **tree_parameters
    )
    model = estimator.fit(config.split.X, config.split.y)._model
    return Predictor(model.predict_proba if config.is_classification else model.predict)


def _make_lleaves_predictor(config: PredictorConfig) -> Predictor:
    import lleaves

    model = lleaves.Model(str(config.lightgbm_file))
    model.compile(use_fp64=False)
    native_loop = "lleaves_loop", [model._c_entry_func]
    return Predictor(partial(model.predict, n_jobs=config.thread_count), native_loop=native_loop)


def _make_tl2cgen_predictor(config: PredictorConfig) -> Predictor:
    import tl2cgen
    import treelite

    model = treelite.frontend.load_lightgbm_model(config.lightgbm_file)
    path, annotation_path = config.directory / "tl2cgen.so", config.directory / "branches.json"
    tl2cgen.annotate_branch(
        model, tl2cgen.DMatrix(config.split.X[:10_000].astype(np.float64)), annotation_path
    )
    options = {"parallel_comp": 8, "annotate_in": str(annotation_path)}
    tl2cgen.export_lib(model, "gcc", path, options, nthread=config.thread_count)
    predictor = tl2cgen.Predictor(path, nthread=config.thread_count)
    native_loop = "tl2cgen_loop", [ctypes.CDLL(str(path)).predict]
    return Predictor(lambda X: predictor.predict(tl2cgen.DMatrix(X)), native_loop=native_loop)


def _make_onnxruntime_predictor(config: PredictorConfig) -> Predictor:
    import lightgbm
    import onnxmltools
    import onnxruntime
    from onnxmltools.convert.common.data_types import FloatTensorType

    booster = lightgbm.Booster(model_file=config.lightgbm_file)
    inputs = [("X", FloatTensorType([None, config.split.X.shape[1]]))]
    model = onnxmltools.convert_lightgbm(booster, initial_types=inputs, zipmap=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = config.thread_count, 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    output_names = [session.get_outputs()[-1].name]  # a classifier's first output is the label
    return Predictor(lambda X: session.run(output_names, {"X": X})[0])


def _make_ydf_predictor(config: PredictorConfig) -> Predictor:
    import ydf

    learner = ydf.GradientBoostedTreesLearner(
        label="y",
        task=ydf.Task.CLASSIFICATION if config.is_classification else ydf.Task.REGRESSION,
        num_trees=config.tree_count,
        growing_strategy="BEST_FIRST_GLOBAL",
        max_num_nodes=config.leaf_count,
        max_depth=-1,
        early_stopping="NONE",
        validation_ratio=0.0,
        discretize_numerical_columns=True,
    )
    y = config.split.y.astype(int) if config.is_classification else config.split.y
    model = learner.train({"X": config.split.X, "y": y}, verbose=0)

    def predict(X: Array) -> Array:
        return np.asarray(model.predict({"X": X}, num_threads=config.thread_count))

    return Predictor(predict)


# A key is the library's import name, optionally followed by "/" and a variant.
PREDICTORS: dict[str, Callable[[PredictorConfig], Predictor]] = {
    "gbdt": partial(_make_gbdt_predictor, source="lightgbm"),
    "gbdt/xgboost": partial(_make_gbdt_predictor, source="xgboost"),
    "lightgbm": _make_lightgbm_predictor,
    "xgboost": _make_xgboost_predictor,
    "hessboost": _make_hessboost_predictor,
    "daal4py": _make_daal4py_predictor,
    "bonsai": _make_bonsai_predictor,
    "lleaves": _make_lleaves_predictor,
    "tl2cgen": _make_tl2cgen_predictor,
    "onnxruntime": _make_onnxruntime_predictor,
    "ydf": _make_ydf_predictor,
}
