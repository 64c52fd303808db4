"""XGBoost's parameters: their names, their defaults and the extent of their support."""

from gbdt.compat._shared.parameters import ParameterTable

_DEFAULTS = {
    "booster": "gbtree",
    "device": "cpu",
    "nthread": 0,
    "seed": 0,
    "disable_default_eval_metric": False,
    "learning_rate": 0.3,
    "min_split_loss": 0.0,
    "max_depth": 6,
    "min_child_weight": 1.0,
    "max_delta_step": 0.0,
    "subsample": 1.0,
    "sampling_method": "uniform",
    "colsample_bytree": 1.0,
    "colsample_bylevel": 1.0,
    "colsample_bynode": 1.0,
    "reg_lambda": 1.0,
    "reg_alpha": 0.0,
    "tree_method": "auto",
    "scale_pos_weight": 1.0,
    "grow_policy": "depthwise",
    "max_leaves": 0,
    "max_bin": 256,
    "num_parallel_tree": 1,
    "monotone_constraints": None,
    "interaction_constraints": None,
    "multi_strategy": "one_output_per_tree",
    "sample_type": "uniform",
    "normalize_type": "tree",
    "rate_drop": 0.0,
    "one_drop": False,
    "skip_drop": 0.0,
    "objective": "reg:squarederror",
    "num_class": 0,
    "base_score": None,
    "eval_metric": None,
    "tweedie_variance_power": 1.5,
    "huber_slope": 1.0,
    "quantile_alpha": None,
    "aft_loss_distribution": "normal",
    "aft_loss_distribution_scale": 1.0,
    "ndcg_exp_gain": True,
}

# The first two lines select an implementation or refine an option that is an error unless it is
# disabled. The names in the others are common in scripts, but XGBoost does not read them either.
_IGNORED = """
    verbosity validate_parameters use_rmm use_cuda_async_pool max_cached_hist_node
    seed_per_iteration refresh_leaf feature_selector top_k lambdarank_bias_norm
    silent verbose use_label_encoder predictor n_estimators num_boost_round early_stopping_rounds
    enable_categorical missing importance_type
"""

_CATEGORICAL = {"max_cat_to_onehot": 4, "max_cat_threshold": 64}

PARAMETER_TABLE = ParameterTable(
    module_name="gbdt.compat.xgboost",
    defaults=_DEFAULTS,
    ignored=frozenset(_IGNORED.split()),
    fixed=_CATEGORICAL
    | {
        "updater": "grow_quantile_histmaker",
        "process_type": "default",
        "lambdarank_pair_method": "topk",
        "lambdarank_num_pair_per_sample": 32,
        "lambdarank_normalization": True,
        "lambdarank_score_normalization": True,
        "lambdarank_unbiased": False,
    },
    categorical=frozenset(_CATEGORICAL),
    # Each key is the name that takes precedence in XGBoost.
    aliases={
        "learning_rate": "eta",
        "min_split_loss": "gamma",
        "reg_lambda": "lambda",
        "reg_alpha": "alpha",
        "nthread": "n_jobs",
        "seed": "random_state",
    },
)
