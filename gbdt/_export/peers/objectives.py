"""Selects the LightGBM or XGBoost objective that has a model's link, and if possible its loss."""

from typing import Any

Record = dict[str, Any]

# The objective for each link, with one raw score and with several.
_LIGHTGBM_LINKS = {
    "identity": ("regression", "custom"),
    "exp": ("poisson", None),
    "two_classes": ("binary sigmoid:1", None),
    "sigmoid": ("cross_entropy", "multiclassova num_class:{} sigmoid:1"),
    "softmax": (None, "multiclass num_class:{}"),
}
_XGBOOST_LINKS = {
    "identity": ("reg:squarederror", "reg:squarederror"),
    "exp": ("count:poisson", "count:poisson"),
    "two_classes": ("binary:logistic", None),
    "sigmoid": ("reg:logistic", "binary:logistic"),
    "softmax": (None, "multi:softprob"),
}
# The more specific LightGBM and XGBoost objectives for a link and a loss, with one raw score.
_LOSS_OBJECTIVES = {
    ("identity", "absolute_error"): ("regression_l1", "reg:absoluteerror"),
    ("identity", "huber"): ("huber", None),
    ("identity", "quantile"): ("quantile", None),
    ("identity", "lambdarank"): ("lambdarank", "rank:ndcg"),
    ("identity", "pairwise"): ("lambdarank", "rank:pairwise"),
    ("identity", "map"): ("lambdarank", "rank:map"),
    ("exp", "gamma"): ("gamma", "reg:gamma"),
    ("exp", "tweedie"): ("tweedie", "reg:tweedie"),
    ("exp", "cox"): (None, "survival:cox"),
    ("exp", "aft"): (None, "survival:aft"),
}


def select_lightgbm_objective(graph: Record, raw_scores: bool) -> str:
    """Returns the objective's name, followed by its options."""
    _, objective = _select_objective(graph, raw_scores, "LightGBM")
    return objective.format(len(graph["nodes"][-1]["inputs"]))


def select_xgboost_objective(graph: Record, raw_scores: bool) -> tuple[str, Record]:
    """Returns the exported link, and the objective with the parameters that XGBoost requires."""
    link, name = _select_objective(graph, raw_scores, "XGBoost")
    metadata = _get_metadata(graph)
    parameters = {
        "count:poisson": {"poisson_regression_param": {"max_delta_step": "0.7"}},
        "multi:softprob": {
            "softmax_multiclass_param": {"num_class": str(len(graph["nodes"][-1]["inputs"]))}
        },
        "reg:tweedie": {
            "tweedie_regression_param": {
                "tweedie_variance_power": metadata.get("tweedie_power", "1.5")
            }
        },
        "survival:aft": {
            "aft_loss_param": {
                "aft_loss_distribution": metadata.get("aft_distribution", "normal"),
                "aft_loss_distribution_scale": metadata.get("aft_scale", "1"),
            }
        },
    }.get(name, {"reg_loss_param": {"scale_pos_weight": "1"}})
    return link, {"name": name} | parameters


def _get_metadata(graph: Record) -> dict[str, str]:
    return {entry["name"]: entry["value"] for entry in graph["metadata"]}


def _select_objective(graph: Record, raw_scores: bool, library: str) -> tuple[str, str]:
    link_node, is_xgboost = graph["nodes"][-1], library == "XGBoost"
    link = "identity" if raw_scores else link_node["function"]
    score_count = len(link_node["inputs"])
    links = _XGBOOST_LINKS if is_xgboost else _LIGHTGBM_LINKS
    objective = links.get(link, (None, None))[score_count > 1]
    if objective is None:
        raise ValueError(
            f"cannot export to {library}, which has no {link!r} link for {score_count} raw scores. "
            "Pass raw_scores=True to export the model without its link"
        )
    loss = _get_metadata(graph).get("loss", "") if score_count == 1 else ""
    return link, _LOSS_OBJECTIVES.get((link, loss), (None, None))[is_xgboost] or objective
