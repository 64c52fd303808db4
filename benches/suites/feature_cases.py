"""One case per feature: a dataset, the parameters that enable it in each library, and a metric."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse, special, stats
from sklearn import metrics

from benches.harness import workloads
from benches.harness.job import Array
from benches.harness.timing import Score
from benches.harness.workloads import Split, Task

TRAIN_ROW_COUNT, TEST_ROW_COUNT, ROWS_PER_QUERY = 300_000, 100_000, 100
QUANTILES = [0.1, 0.5, 0.9]


@dataclass(frozen=True)
class Case:
    name: str
    load: Callable[[], Split]
    # Only the libraries listed here are run. hessboost uses XGBoost's parameters.
    parameters: dict[str, dict[str, Any]]
    score: Score | None = None
    task: Task = "regression"
    tree_count: int = 100
    leaf_count: int = 31
    class_count: int = 2
    eval_set_count: int = 0
    refits_leaves: bool = False


def _make_loader(
    make_target: Callable[[Array, Array, np.random.Generator], Array],
) -> Callable[[], Split]:
    def load() -> Split:
        X, signal, rng = workloads.generate_signal(TRAIN_ROW_COUNT + TEST_ROW_COUNT, 28)
        return workloads.split_train_test(
            X, make_target(X, signal, rng).astype(np.float32), TRAIN_ROW_COUNT
        )

    return load


def _make_grades(thresholds: list[int], X: Array, signal: Array, rng: np.random.Generator) -> Array:
    return np.digitize(signal + rng.normal(size=len(signal)), thresholds)


def _compute_pinball_loss(y: Array, predicted: Array) -> float:
    pairs = zip(predicted.T, QUANTILES, strict=True)
    return float(
        np.mean([metrics.mean_pinball_loss(y, p, alpha=quantile) for p, quantile in pairs])
    )


def _compute_huber_loss(y: Array, predicted: Array) -> float:
    return float(special.huber(2, y - predicted).mean())


def _compute_cross_entropy(y: Array, predicted: Array) -> float:
    return float(-np.mean(y * np.log(predicted) + (1 - y) * np.log1p(-predicted)))


def _compute_cox_loss(y: Array, risks: Array) -> float:
    descending_time_order = np.argsort(-y[:, 0])
    risks = risks[descending_time_order].astype(np.float64)
    return float(-np.mean(y[descending_time_order, 1] * np.log(risks / np.cumsum(risks) * len(y))))


def _encode_signed_times(y: Array) -> Array:
    return np.where(y[:, 1] == 1, y[:, 0], -y[:, 0])


def _get_lower_bounds(y: Array) -> Array:
    return y[:, 0]


def _get_upper_bounds(y: Array) -> Array:
    return y[:, 1]


def _make_time_bounds(X: Array, signal: Array, rng: np.random.Generator) -> Array:
    """Half of the times are exact, 30% right-censored and 20% interval-censored."""
    factors = rng.choice(
        np.array([[1, 1], [0.5, np.inf], [0.5, 2]]), len(signal), p=[0.5, 0.3, 0.2]
    )
    return np.asarray(np.exp(signal / 2 + rng.normal(size=len(signal)))[:, None] * factors)


def _compute_aft_loss(y: Array, times: Array) -> float:
    """The negative log-likelihood of the logarithm of the time."""
    lower, upper = np.log(y.T.astype(np.float64) / times)
    masses = stats.norm.sf(lower) - stats.norm.sf(upper)
    return float(-np.log(np.where(lower == upper, stats.norm.pdf(lower), masses)).mean())


def _compute_map_loss(y: Array, scores: Array) -> float:
    queries = zip(y.reshape(-1, ROWS_PER_QUERY), scores.reshape(-1, ROWS_PER_QUERY), strict=True)
    return 1 - float(np.mean([metrics.average_precision_score(*q) for q in queries if q[0].any()]))


def _compute_ndcg_loss(y: Array, scores: Array) -> float:
    gains = 2 ** y.reshape(-1, ROWS_PER_QUERY) - 1
    return 1 - float(metrics.ndcg_score(gains, scores.reshape(gains.shape), k=10))


def _compute_gaussian_loss(y: Array, predicted: Array) -> float:
    return float(-stats.norm.logpdf(y, *predicted.T).mean())


def _compute_log_cosh_gradients(y: Array, raw_scores: Array) -> tuple[Array, Array]:
    return np.tanh(raw_scores - y), np.ones_like(raw_scores)


def _compute_peer_log_cosh_gradients(raw_scores: Array, dataset: Any) -> tuple[Array, Array]:
    return _compute_log_cosh_gradients(dataset.get_label(), raw_scores)


def _make_loss_parameters(
    gbdt_loss: str,
    lightgbm_objective: str,
    xgboost_objective: str,
    /,
    **extra_parameters: dict[str, Any],
) -> dict[str, dict[str, Any]]:
    """Returns parameters by library. An empty objective name excludes that library."""
    loss_parameters = {
        "gbdt": {"loss": gbdt_loss},
        "lightgbm": {"objective": lightgbm_objective},
        "xgboost": {"objective": xgboost_objective},
    }
    return {
        library: loss_parameters.get(library, {}) | extra_parameters.get(library, {})
        for library in loss_parameters | extra_parameters
        if loss_parameters.get(library) != {"objective": ""}
    }


def make_loss_cases() -> Iterator[Case]:
    load_noisy = _make_loader(lambda X, signal, rng: signal + rng.standard_t(3, len(signal)))
    bonsai_objective_key = "dispatch.objective_name"
    yield Case(
        "absolute",
        load_noisy,
        _make_loss_parameters(
            "absolute_error",
            "l1",
            "reg:absoluteerror",
            sklearn={"loss": "absolute_error"},
            bonsai={bonsai_objective_key: "mae"},
        ),
        metrics.mean_absolute_error,
    )
    yield Case(
        "huber",
        load_noisy,
        _make_loss_parameters(
            "huber",
            "huber",
            "",
            gbdt={"huber_delta": 2},
            lightgbm={"alpha": 2},
            bonsai={bonsai_objective_key: "huber", "objective.huber_delta": 2.0},
        ),
        _compute_huber_loss,
    )
    yield Case(
        "quantile",
        load_noisy,
        _make_loss_parameters(
            "quantile",
            "quantile",
            "reg:quantileerror",
            gbdt={"quantile": 0.9},
            lightgbm={"alpha": 0.9},
            xgboost={"quantile_alpha": 0.9},
            bonsai={bonsai_objective_key: "quantile", "objective.quantile_alpha": 0.9},
        ),
        partial(metrics.mean_pinball_loss, alpha=0.9),
    )
    yield Case(
        "three quantiles",
        load_noisy,
        _make_loss_parameters(
            "quantile",
            "",
            "reg:quantileerror",
            gbdt={"quantile": QUANTILES},
            xgboost={"quantile_alpha": QUANTILES},
        ),
        _compute_pinball_loss,
    )
    load_counts = _make_loader(lambda X, signal, rng: rng.poisson(np.exp(signal / 3)))
    yield Case(
        "poisson",
        load_counts,
        {name: {} for name in ("gbdt", "lightgbm", "xgboost", "bonsai")},
        task="poisson",
    )
    yield Case(
        "gamma",
        _make_loader(lambda X, signal, rng: rng.gamma(2, np.exp(signal / 3))),
        _make_loss_parameters("gamma", "gamma", "reg:gamma"),
        metrics.mean_gamma_deviance,
    )
    yield Case(
        "tweedie",
        _make_loader(lambda X, signal, rng: rng.gamma(rng.poisson(np.exp(signal / 3)), 2)),
        _make_loss_parameters("tweedie", "tweedie", "reg:tweedie"),
        partial(metrics.mean_tweedie_deviance, power=1.5),
    )
    yield Case(
        "soft labels",
        _make_loader(lambda X, signal, rng: special.expit(signal + rng.normal(size=len(signal)))),
        _make_loss_parameters("cross_entropy", "cross_entropy", "reg:logistic"),
        _compute_cross_entropy,
    )
    load_multi_target = _make_loader(
        lambda X, signal, rng: (
            signal[:, None] * X[:, :4] / 2 + signal[:, None] + rng.normal(size=(len(signal), 4))
        )
    )
    yield Case("four targets", load_multi_target, {"gbdt": {}, "xgboost": {}})
    yield Case(
        "vector leaves",
        load_multi_target,
        {"gbdt": {"vector_leaves": True}, "xgboost": {"multi_strategy": "multi_output_tree"}},
    )
    yield Case(
        "mean and variance",
        _make_loader(
            lambda X, signal, rng: signal + np.exp(X[:, 5] / 2) * rng.normal(size=len(signal))
        ),
        {"gbdt": {"loss": "gaussian"}, "catboost": {"loss_function": "RMSEWithUncertainty"}},
        _compute_gaussian_loss,
    )
    load_survival = _make_loader(
        lambda X, signal, rng: np.column_stack(
            [rng.exponential(np.exp(-signal / 2)), rng.random(len(signal)) < 0.7]
        )
    )
    signed_label_parameters = {"data": {"label": _encode_signed_times}}
    yield Case(
        "cox",
        load_survival,
        _make_loss_parameters("cox", "", "survival:cox", xgboost=signed_label_parameters),
        _compute_cox_loss,
    )
    bounds = {
        "label": _get_lower_bounds,
        "label_lower_bound": _get_lower_bounds,
        "label_upper_bound": _get_upper_bounds,
    }
    yield Case(
        "aft",
        _make_loader(_make_time_bounds),
        _make_loss_parameters("aft", "", "survival:aft", xgboost={"data": bounds}),
        _compute_aft_loss,
    )
    yield Case(
        "python loss",
        load_noisy,
        {
            "gbdt": {"loss": _compute_log_cosh_gradients},
            "lightgbm": {"objective": _compute_peer_log_cosh_gradients},
            "xgboost": {"objective": _compute_peer_log_cosh_gradients},
        },
        metrics.mean_absolute_error,
    )
    group_sizes = [ROWS_PER_QUERY] * (TRAIN_ROW_COUNT // ROWS_PER_QUERY)
    for name, losses, grade_thresholds, score in (
        ("ranking", ("lambdarank", "lambdarank", "rank:ndcg"), [1, 3, 4, 5], _compute_ndcg_loss),
        ("pairwise ranking", ("pairwise", "", "rank:pairwise"), [1, 3, 4, 5], _compute_ndcg_loss),
        ("map ranking", ("map", "", "rank:map"), [3], _compute_map_loss),
    ):
        yield Case(
            name,
            _make_loader(partial(_make_grades, grade_thresholds)),
            _make_loss_parameters(
                *losses,
                gbdt={"data": {"qid": np.arange(TRAIN_ROW_COUNT) // ROWS_PER_QUERY}},
                lightgbm={"data": {"group": group_sizes}},
                xgboost={"data": {"group": group_sizes}, "min_child_weight": 0.1},
            ),
            score,
        )
    monotone_constraints = [int(j % 4 == 0) for j in range(28)]
    yield Case(
        "monotone",
        load_noisy,
        {
            "gbdt": {"monotonic_cst": monotone_constraints},
            "lightgbm": {"monotone_constraints": monotone_constraints},
            "xgboost": {"monotone_constraints": tuple(monotone_constraints)},
            "bonsai": {"tree.monotone_constraints": monotone_constraints},
        },
    )
    interaction_groups = [list(range(14)), list(range(14, 28))]
    yield Case(
        "interaction",
        load_noisy,
        {
            "gbdt": {"interaction_cst": interaction_groups},
            "lightgbm": {"interaction_constraints": interaction_groups},
            "xgboost": {"interaction_constraints": str(interaction_groups)},
        },
    )


def make_workflow_cases() -> Iterator[Case]:
    load_binary = _make_loader(partial(_make_grades, [0]))
    yield Case(
        "two eval sets with auc",
        load_binary,
        {
            "gbdt": {"metric": "auc", "training_metrics": False},
            "lightgbm": {"metric": "auc"},
            "xgboost": {"eval_metric": "auc"},
        },
        task="binary",
        eval_set_count=2,
    )
    libraries: dict[str, dict[str, Any]] = {"gbdt": {}, "lightgbm": {}, "xgboost": {}}
    yield Case("leaf refit", load_binary, libraries, task="binary", refits_leaves=True)


def make_tree_cases() -> Iterator[Case]:
    load = _make_loader(lambda X, signal, rng: signal + rng.normal(size=len(signal)))
    rates = [0.3 * 0.98**index for index in range(100)]
    dropout = {"dropout_rate": 0.1, "dropout_skip_probability": 0.5}
    lightgbm_dropout = {"boosting": "dart", "uniform_drop": True, "xgboost_dart_mode": True}
    # The parameters of gbdt, LightGBM and XGBoost.
    cases: dict[str, list[dict[str, Any]]] = {
        "tree columns": [
            {"max_features_per_tree": 0.5},
            {"feature_fraction": 0.5},
            {"colsample_bytree": 0.5},
        ],
        "min hessian": [
            {"min_hessian_leaf": 100, "min_samples_leaf": 1},
            {"min_sum_hessian_in_leaf": 100, "min_data_in_leaf": 1},
            {"min_child_weight": 100},
        ],
        "max step": [{"max_delta_step": 0.7}] * 3,
        "depthwise": [
            {"grow_policy": "depthwise", "max_depth": 6, "max_leaf_nodes": None},
            {"max_depth": 6, "num_leaves": 64},
            {"grow_policy": "depthwise", "max_depth": 6, "max_leaves": 0},
        ],
        "dart": [
            dropout,
            lightgbm_dropout | {"drop_rate": 0.1, "skip_drop": 0.5},
            {"booster": "dart", "rate_drop": 0.1, "skip_drop": 0.5},
        ],
        "rate schedule": [{"learning_rate": rates}, {"learning_rate": rates}, {"eta": rates}],
    }
    for name, parameters in cases.items():
        yield Case(name, load, dict(zip(("gbdt", "lightgbm", "xgboost"), parameters, strict=True)))
    linear_parameters = {"gbdt": {"linear_leaves": True}, "lightgbm": {"linear_tree": True}}
    yield Case("linear leaves", load, linear_parameters)


def _load_frame(path: Path) -> Split:
    frame, y = workloads.read_frame(path)
    return workloads.split_train_test(frame, y, len(y) * 3 // 4)


def _load_csr(path: Path) -> Split:
    X, y, X_test, y_test = workloads.read_parquet(path)
    return Split(sparse.csr_matrix(X), y, sparse.csr_matrix(X_test), y_test)


def _generate_wide_sparse() -> Split:
    """Each row has one value in each of 50 blocks of 2,000 columns, skewed to low indices."""
    rng, row_count = np.random.default_rng(0), 1_000_000 + TEST_ROW_COUNT
    block_offsets = (2000 * rng.random((row_count, 50), dtype=np.float32) ** 2).astype(np.int32)
    column_indices = np.minimum(block_offsets, 1999) + 2000 * np.arange(50, dtype=np.int32)
    values = rng.random(row_count * 50, dtype=np.float32) + 0.5
    X = sparse.csr_matrix(
        (values, column_indices.ravel(), np.arange(row_count + 1) * 50), (row_count, 100_000)
    )
    logit = X @ (rng.normal(size=100_000) * (np.arange(100_000) % 2000 < 3))
    return workloads.split_train_test(
        X, (logit + rng.logistic(size=row_count) > 0).astype(np.float32), 1_000_000
    )


def make_table_cases(directory: Path | None) -> Iterator[Case]:
    default_parameters: dict[str, dict[str, Any]] = {"gbdt": {}, "lightgbm": {}, "xgboost": {}}
    for name in ("flights", "adult", "amazon_access") if directory else ():
        path = Path(directory or "", f"{name}.parquet")
        yield Case(
            name,
            partial(_load_frame, path),
            default_parameters,
            task=workloads.infer_task(path),
            tree_count=200,
        )
    if directory:
        load = partial(_load_csr, directory / "clothing_reviews.parquet")
        yield Case("clothing_reviews", load, default_parameters, task="binary", tree_count=200)
    # XGBoost and hessboost do not finish this case on a machine with 24 GB.
    yield Case(
        "sparse 1Mx100k",
        _generate_wide_sparse,
        {"gbdt": {}, "lightgbm": {}},
        task="binary",
        tree_count=30,
    )
