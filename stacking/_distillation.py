"""Knowledge distillation of a large model into one small booster."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy
from sklearn.base import clone
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.pipeline import Pipeline
from sklearn.utils import check_scalar

import gbdt
from gbdt import _core
from gbdt._base import check_ensemble_table, check_table, resolve_seed, select_columns
from gbdt._data import (
    Array,
    concatenate_tables,
    get_column_names,
    select_subset,
)
from gbdt._inspection import ServingCost, serving_cost
from gbdt._model import get_classes, get_native_model, get_predict_method
from gbdt._runtime import VersionedState, format_html_table, format_text_table, set_module
from stacking._column_types import (
    find_numeric_string_columns,
    find_text_columns,
    get_fields,
    parse_columns,
)
from stacking._graph_builder import attach_classes
from stacking._synthetic_rows import synthesize_rows

_DEFAULT_SYNTHETIC_ROW_COUNT = 200_000
_MAX_VALUE_COUNT = 1 << 26
_VALIDATION_FRACTION = 0.1
_MAX_ROUND_COUNT = 1000  # of the default student, for one output


@set_module("stacking")
@dataclass(frozen=True)
class Distillation(VersionedState):
    """A comparison of the accuracy and serving cost of a student and its teacher.

    Attributes
    ----------
    real_rows, synthetic_rows : int
        The numbers of real and synthetic rows that the student was trained on.
    disagreement : float
        The root mean squared difference from the teacher, or for classifiers the Kullback-Leibler
        divergence, on held-out synthetic rows.
    teacher_loss, student_loss : float
        The root mean squared error or log loss on `X_val` and `y_val`, or NaN without them.
    teacher_cost, student_cost : gbdt.ServingCost
        The latency, throughput and size of each model.
    """

    real_rows: int
    synthetic_rows: int
    disagreement: float
    teacher_loss: float
    student_loss: float
    teacher_cost: ServingCost
    student_cost: ServingCost

    def __str__(self) -> str:
        return f"{format_text_table(self._make_table_rows())}\n{self._describe_disagreement()}"

    def _repr_html_(self) -> str:
        return format_html_table(self._make_table_rows(), self._describe_disagreement())

    def _describe_disagreement(self) -> str:
        return f"They disagree by {self.disagreement:.3g}."

    def _make_table_rows(self) -> list[list[str]]:
        rows = [["", "loss", "latency, s", "rows a second", "bytes"]]
        for name, loss, cost in (
            ("teacher", self.teacher_loss, self.teacher_cost),
            ("student", self.student_loss, self.student_cost),
        ):
            costs = f"{cost.latency:.2g}", f"{cost.throughput:,.0f}", f"{cost.bytes:,}"
            rows.append([name, f"{loss:.5g}", *costs])
        return rows


def distill(
    teacher: Any,
    X: Any,
    *,
    student: Any = None,
    synthetic_rows: int | None = None,
    X_val: Any = None,
    y_val: ArrayLike | None = None,
    random_state: int | np.random.RandomState | None = 0,
) -> Any:
    """Fit one booster to the teacher's predictions for `X` and for synthetic rows.

    A synthetic row mixes two real rows for which the teacher makes similar predictions.

    Parameters
    ----------
    teacher : fitted classifier with `predict_proba`, regressor or `gbdt.Model`
        The student inherits its `monotonic_cst`. For a `gbdt.Model`, set that on `student`.
    X : table of shape (n_samples, n_features)
        Unlabeled data, which may have more rows than the teacher was trained on.
    student : gbdt.GBDTClassifier or gbdt.GBDTRegressor, optional
        An unfitted estimator whose parameters set the model size. The default is a single model
        with derived features and up to 1,000 rounds of 32 leaves.
    synthetic_rows : int, optional
        The synthetic row count: by default 200,000, at most 30 per real row, and fewer if wide.
    X_val, y_val : optional
        Labeled rows that the teacher has not seen. They are used only for the report.
    random_state : int, RandomState or None, default=0
        The seed of the synthetic rows and of the default student.

    Returns
    -------
    student : gbdt.GBDTClassifier or gbdt.GBDTRegressor
        The fitted student, with the teacher's classes and a `Distillation` as `report_`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from stacking import distill
    >>> X, y = load_iris(return_X_y=True)
    >>> distill(KNeighborsClassifier().fit(X, y), X).predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """
    if (X_val is None) != (y_val is None):
        raise ValueError("X_val and y_val must be passed together")
    native, classes = get_native_model(teacher), get_classes(teacher)
    feature_names = (
        (native.feature_names or []) if native else getattr(teacher, "feature_names_in_", [])
    )
    X = select_columns(check_table(X) if native else check_ensemble_table(X), feature_names)
    rng = np.random.default_rng(resolve_seed(random_state))
    if native and native.takes_offset:
        raise ValueError(
            "a teacher that needs an offset cannot be distilled: synthetic rows have none"
        )
    real_targets = _predict_soft_targets(teacher, X, classes)
    teacher_loss = _compute_loss(teacher, X_val, y_val, classes)
    if synthetic_rows is None:
        synthetic_count = min(
            _DEFAULT_SYNTHETIC_ROW_COUNT, 30 * X.shape[0], _MAX_VALUE_COUNT // X.shape[1]
        )
    else:
        synthetic_count = check_scalar(synthetic_rows, "synthetic_rows", Integral, min_val=0)
    has_user_student = student is not None
    student = _make_student(teacher, student, classes, X, rng)
    parameters = {
        name: getattr(student, name) for name in ("categorical_features", "text_features")
    }
    schema = gbdt.Dataset(X, **parameters, n_jobs=student.n_jobs)._full_dataset.schema
    validation_count = max(int(_VALIDATION_FRACTION * synthetic_count), 100)
    X_synthetic = synthesize_rows(X, schema, real_targets, synthetic_count + validation_count, rng)
    synthetic_targets = _predict_soft_targets(teacher, X_synthetic, classes)
    training_rows = np.arange(synthetic_count)
    validation_rows = np.arange(synthetic_count, len(synthetic_targets))
    X_holdout = select_subset(X_synthetic, validation_rows)
    X_train = (
        concatenate_tables([X, select_subset(X_synthetic, training_rows)]) if synthetic_count else X
    )
    labels = np.concatenate([real_targets, synthetic_targets[training_rows]])
    # A round has a tree for each output, so more outputs get fewer rounds.
    output_count = real_targets[0].size if real_targets[0].size > 2 else 1
    max_rounds = np.inf if has_user_student else _MAX_ROUND_COUNT / output_count**0.25
    _fit_with_column_kinds(
        student,
        schema,
        X_train,
        X_holdout,
        y=_convert_to_labels(labels, classes),
        y_val=_convert_to_labels(synthetic_targets[validation_rows], classes),
        callbacks=lambda progress: bool(progress.number >= max_rounds),
    )
    if classes is not None:
        student.classes_ = np.array(classes)
        student.model_ = gbdt.Model._from_graph(
            attach_classes(student.model_._to_graph(), student.classes_)
        ).with_metadata(loss="log_loss")  # the evaluation metric for a model with classes
    X_timing = select_subset(X, np.arange(min(X.shape[0], 5000)))
    student.report_ = Distillation(
        X.shape[0],
        synthetic_count,
        _compute_disagreement(
            synthetic_targets[validation_rows],
            _predict_soft_targets(student, X_holdout, classes),
            classes,
        ),
        teacher_loss,
        _compute_loss(student, X_val, y_val, classes),
        serving_cost(teacher, X_timing, seconds=0.1),
        serving_cost(student, X_timing, seconds=0.1),
    )
    return student


def _fit_with_column_kinds(
    student: Any, schema: _core.Schema, X_train: Any, X_val: Any, **fit_arguments: Any
) -> None:
    """Fits `student` to `X_train`, with the column kinds in `schema`, that of the real rows.

    Synthetic rows repeat every value, so text, identifiers and numeric strings would otherwise be
    inferred to be categories, and stored in the model.
    """
    fields = get_fields(X_train, schema)
    if text_columns := find_text_columns(fields):
        student.set_params(text_features=text_columns)
    parsed_columns = find_numeric_string_columns(fields)
    X_train, X_val = (parse_columns(table, parsed_columns, schema) for table in (X_train, X_val))
    student.fit(X_train, X_val=X_val, **fit_arguments)
    if parsed_columns:
        graph = student.model_._to_graph()
        for column in parsed_columns:
            graph["schema"]["fields"][column] = fields[column]
        student.model_ = gbdt.Model._from_graph(graph)


def _make_student(
    teacher: Any, template: Any, classes: Any, X: Any, rng: np.random.Generator
) -> Any:
    student_class = gbdt.GBDTRegressor if classes is None else gbdt.GBDTClassifier
    if template is None:
        template = student_class(
            max_leaf_nodes=32, learning_rate=0.1, random_state=int(rng.integers(2**31))
        )
    if not isinstance(template, student_class):
        raise TypeError(
            f"this teacher's student must be a gbdt.{student_class.__name__}, not {template!r}"
        )
    student = clone(template)
    if classes is not None:
        student.set_params(loss="cross_entropy")
    if student.monotonic_cst is None:
        student.set_params(monotonic_cst=_get_teacher_constraint(teacher))
    if native := get_native_model(teacher):
        names = native.feature_names if get_column_names(X) else None
        teacher_columns = {
            "categorical_features": list(native.categories),
            "text_features": find_text_columns(get_fields(X, native._predictor.schema)),
        }
        # The teacher's kinds apply together or not at all, since a column cannot have two.
        if all(str(getattr(student, name)) == "auto" for name in teacher_columns):
            for name, columns in teacher_columns.items():
                if columns:
                    student.set_params(**{name: [names[j] if names else j for j in columns]})
    return student


def _get_teacher_constraint(teacher: Any) -> Any:
    """Return the `monotonic_cst` of `teacher`, or of the estimator that it wraps."""
    if hasattr(teacher, "_get_monotonic_constraint"):
        return teacher._get_monotonic_constraint()
    inner = teacher[-1] if isinstance(teacher, Pipeline) else getattr(teacher, "estimator", None)
    inner = getattr(teacher, "best_estimator_", inner)
    constraint = getattr(teacher, "monotonic_cst", None)
    if constraint is not None or inner is None:
        return constraint
    if (
        isinstance(teacher, Pipeline)
        and len(teacher) > 1
        and _get_teacher_constraint(inner) is not None
    ):
        raise ValueError(
            "the teacher's monotonic_cst refers to columns that its pipeline makes: pass a "
            "student with a constraint on the columns of X, or with an empty one"
        )
    return _get_teacher_constraint(inner)


def _predict_soft_targets(model: Any, X: Any, classes: Any) -> Array:
    if classes is not None and not hasattr(model, "predict_proba"):
        raise TypeError(f"a student learns from probabilities, and {type(model).__name__} has none")
    predictions = get_predict_method(model)(X)
    if classes is not None and (
        isinstance(predictions, list) or not np.allclose(np.sum(predictions, axis=1), 1, atol=1e-4)
    ):
        raise ValueError("the teacher must choose one class for each row")
    return np.asarray(predictions, np.float64)


def _convert_to_labels(predictions: Array, classes: Any) -> Array:
    if classes is None:
        return predictions
    probabilities = np.clip(predictions, 0, 1)
    return probabilities[:, 1] if len(classes) == 2 else probabilities


def _compute_disagreement(teacher: Array, student: Array, classes: Any) -> float:
    if classes is None:
        return float(root_mean_squared_error(teacher, student))
    return float((xlogy(teacher, teacher) - xlogy(teacher, student)).sum(axis=1).mean())


def _compute_loss(model: Any, X: Any, y: Any, classes: Any) -> float:
    if X is None:
        return np.nan
    predictions = get_predict_method(model)(X)
    return float(
        root_mean_squared_error(y, predictions)
        if classes is None
        else log_loss(y, predictions, labels=classes)
    )
