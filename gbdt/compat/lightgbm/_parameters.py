"""LightGBM's parameters: their names, their defaults and the extent of their support."""

from gbdt.compat._shared.parameters import ParameterTable

SEED_NAMES = (
    "seed",
    "bagging_seed",
    "feature_fraction_seed",
    "extra_seed",
    "drop_seed",
    "data_random_seed",
    "objective_seed",
)

_DEFAULTS = dict.fromkeys(SEED_NAMES, 0) | {
    "objective": "regression",
    "boosting": "gbdt",
    "data_sample_strategy": "bagging",
    "num_iterations": 100,
    "learning_rate": 0.1,
    "num_leaves": 31,
    "num_threads": 0,
    "device_type": "cpu",
    "gpu_device_id": -1,
    "max_depth": -1,
    "min_data_in_leaf": 20,
    "min_sum_hessian_in_leaf": 1e-3,
    "bagging_fraction": 1.0,
    "bagging_freq": 0,
    "feature_fraction": 1.0,
    "feature_fraction_bynode": 1.0,
    "extra_trees": False,
    "early_stopping_round": 0,
    "early_stopping_min_delta": 0.0,
    "first_metric_only": False,
    "max_delta_step": 0.0,
    "lambda_l1": 0.0,
    "lambda_l2": 0.0,
    "min_gain_to_split": 0.0,
    "drop_rate": 0.1,
    "max_drop": 50,
    "skip_drop": 0.5,
    "xgboost_dart_mode": False,
    "uniform_drop": False,
    "top_rate": 0.2,
    "other_rate": 0.1,
    "monotone_constraints": None,
    "interaction_constraints": None,
    "verbosity": 1,
    "max_bin": 255,
    "categorical_feature": None,
    "num_class": 1,
    "is_unbalance": False,
    "scale_pos_weight": 1.0,
    "boost_from_average": True,
    "alpha": 0.9,
    "fair_c": 1.0,
    "poisson_max_delta_step": 0.7,
    "tweedie_variance_power": 1.5,
    "label_gain": None,
    "metric": None,
    "eval_at": (1, 2, 3, 4, 5),
    "multi_error_top_k": 1,
}

# These select an implementation, configure the command line, file parsing or a cluster, or refine
# an option that is an error unless it is disabled. The names in the last line are common in
# scripts, but LightGBM does not read them either.
_IGNORED = """
    deterministic force_col_wise force_row_wise histogram_pool_size is_enable_sparse enable_bundle
    feature_pre_filter gpu_platform_id gpu_use_dp tree_learner top_k
    config task data valid input_model output_model output_result snapshot_freq save_binary
    metric_freq is_provide_training_metric convert_model convert_model_language refit_decay_rate
    saved_feature_importance_type start_iteration_predict num_iteration_predict predict_raw_score
    predict_leaf_index predict_contrib
    two_round header label_column weight_column group_column ignore_column precise_float_parser
    parser_config_file pre_partition local_listen_port time_out
    linear_lambda num_grad_quant_bins quant_train_renew_leaf stochastic_rounding cegb_tradeoff
    pred_early_stop_freq pred_early_stop_margin auc_mu_weights
    predict_disable_shape_check
    silent eval_metric importance_type verbose_eval
"""

_CATEGORICAL = {
    "min_data_per_group": 100,
    "max_cat_threshold": 32,
    "cat_l2": 10.0,
    "cat_smooth": 10.0,
    "max_cat_to_onehot": 4,
}

_FIXED = _CATEGORICAL | {
    "pos_bagging_fraction": 1.0,
    "neg_bagging_fraction": 1.0,
    "bagging_by_query": False,
    "monotone_constraints_method": "basic",
    "monotone_penalty": 0.0,
    "feature_contri": None,
    "forcedsplits_filename": None,
    "cegb_penalty_split": 0.0,
    "cegb_penalty_feature_lazy": None,
    "cegb_penalty_feature_coupled": None,
    "path_smooth": 0.0,
    "use_quantized_grad": False,
    "linear_tree": False,
    "max_bin_by_feature": None,
    "min_data_in_bin": 3,
    "bin_construct_sample_cnt": 200_000,
    "use_missing": True,
    "zero_as_missing": False,
    "forcedbins_filename": None,
    "pred_early_stop": False,
    "sigmoid": 1.0,
    "reg_sqrt": False,
    "lambdarank_truncation_level": 30,
    "lambdarank_norm": True,
    "lambdarank_position_bias_regularization": 0.0,
    "num_machines": 1,
    "machines": None,
    "machine_list_filename": None,
    "num_gpu": 1,
    "gpu_device_id_list": None,
}

_ALIASES = {
    "bagging_fraction": "bagging sub_row subsample",
    "bagging_freq": "subsample_freq",
    "bagging_seed": "bagging_fraction_seed",
    "bin_construct_sample_cnt": "subsample_for_bin",
    "boosting": "boost boosting_type",
    "categorical_feature": "cat_column cat_feature categorical_column categorical_features",
    "config": "config_file",
    "convert_model": "convert_model_file",
    "data": "data_filename train train_data train_data_file",
    "data_random_seed": "data_seed",
    "device_type": "device",
    "drop_rate": "rate_drop",
    "early_stopping_round": "early_stopping early_stopping_rounds n_iter_no_change",
    "enable_bundle": "bundle is_enable_bundle",
    "eval_at": "map_at map_eval_at ndcg_at ndcg_eval_at",
    "extra_trees": "extra_tree",
    "feature_contri": "fc feature_contrib feature_penalty fp",
    "feature_fraction": "colsample_bytree sub_feature",
    "feature_fraction_bynode": "colsample_bynode sub_feature_bynode",
    "forcedsplits_filename": "forced_splits forced_splits_file forced_splits_filename fs",
    "group_column": "group group_id query query_column query_id",
    "header": "has_header",
    "histogram_pool_size": "hist_pool_size",
    "ignore_column": "blacklist ignore_feature",
    "input_model": "model_in model_input",
    "is_enable_sparse": "enable_sparse is_sparse sparse",
    "is_provide_training_metric": "is_training_metric train_metric training_metric",
    "is_unbalance": "unbalance unbalanced_sets",
    "label_column": "label",
    "lambda_l1": "l1_regularization reg_alpha",
    "lambda_l2": "l2_regularization lambda reg_lambda",
    "learning_rate": "eta shrinkage_rate",
    "linear_tree": "linear_trees",
    "local_listen_port": "local_port port",
    "machine_list_filename": "machine_list machine_list_file mlist",
    "machines": "nodes workers",
    "max_bin": "max_bins",
    "max_delta_step": "max_leaf_output max_tree_output",
    "metric": "metric_types metrics",
    "metric_freq": "output_freq",
    "min_data_in_leaf": "min_child_samples min_data min_data_per_leaf min_samples_leaf",
    "min_gain_to_split": "min_split_gain",
    "min_sum_hessian_in_leaf": (
        "min_child_weight min_hessian min_sum_hessian min_sum_hessian_per_leaf"
    ),
    "monotone_constraints": "mc monotone_constraint monotonic_cst",
    "monotone_constraints_method": "mc_method monotone_constraining_method",
    "monotone_penalty": "mc_penalty monotone_splits_penalty ms_penalty",
    "neg_bagging_fraction": "neg_bagging neg_sub_row neg_subsample",
    "num_class": "num_classes",
    "num_iterations": (
        "max_iter n_estimators n_iter nrounds num_boost_round num_iteration num_round num_rounds "
        "num_tree num_trees"
    ),
    "num_leaves": "max_leaf max_leaf_nodes max_leaves num_leaf",
    "num_machines": "num_machine",
    "num_threads": "n_jobs nthread nthreads num_thread",
    "objective": "app application loss objective_type",
    "output_model": "model_out model_output",
    "output_result": (
        "name_pred pred_name predict_name predict_result prediction_name prediction_result"
    ),
    "pos_bagging_fraction": "pos_bagging pos_sub_row pos_subsample",
    "pre_partition": "is_pre_partition",
    "predict_contrib": "contrib is_predict_contrib",
    "predict_leaf_index": "is_predict_leaf_index leaf_index",
    "predict_raw_score": "is_predict_raw_score predict_rawscore raw_score",
    "save_binary": "is_save_binary is_save_binary_file",
    "seed": "random_seed random_state",
    "snapshot_freq": "save_period",
    "task": "task_type",
    "top_k": "topk",
    "tree_learner": "tree tree_learner_type tree_type",
    "two_round": "two_round_loading use_two_round_loading",
    "valid": "test test_data test_data_file valid_data valid_data_file valid_filenames",
    "verbosity": "verbose",
    "weight_column": "weight",
}

PARAMETER_TABLE = ParameterTable(
    module_name="gbdt.compat.lightgbm",
    defaults=_DEFAULTS,
    ignored=frozenset(_IGNORED.split()),
    fixed=_FIXED,
    categorical=frozenset(_CATEGORICAL),
    aliases=_ALIASES,
)
