"""Threads, files, callbacks, parameters and pickling. Loads without scikit-learn."""

from gbdt._runtime.callbacks import (
    Callback,
    Round,
    RoundHook,
    RoundMonitor,
    is_verbose,
    monitor_rounds,
    nest_metrics,
)
from gbdt._runtime.display import format_html_table, format_text_table
from gbdt._runtime.errors import InputError, mark_argument, mark_row
from gbdt._runtime.file_io import PathLike, write_atomically
from gbdt._runtime.losses import (
    CLASSIFICATION_LOSSES,
    INTERVAL_LOSSES,
    MEAN_AND_STD_LOSSES,
    QUANTILE_LOSSES,
    RANKING_LOSSES,
    REGRESSION_LOSSES,
    RELATIVE_SCORE_LOSSES,
    SOFT_LABEL_LOSSES,
    SURVIVAL_LOSSES,
)
from gbdt._runtime.native import CompiledLoss, get_include, get_library_dir
from gbdt._runtime.parameters import (
    COLUMN_PARAMETERS,
    REFIT_PARAMETERS,
    check_checkpoint_seed,
    get_parameter_specs,
    to_builtin,
)
from gbdt._runtime.phase_times import report_phase_times
from gbdt._runtime.pickling import VersionedState, set_module
from gbdt._runtime.threads import map_in_threads

__all__ = [
    "CLASSIFICATION_LOSSES",
    "COLUMN_PARAMETERS",
    "INTERVAL_LOSSES",
    "MEAN_AND_STD_LOSSES",
    "QUANTILE_LOSSES",
    "RANKING_LOSSES",
    "REFIT_PARAMETERS",
    "REGRESSION_LOSSES",
    "RELATIVE_SCORE_LOSSES",
    "SOFT_LABEL_LOSSES",
    "SURVIVAL_LOSSES",
    "Callback",
    "CompiledLoss",
    "InputError",
    "PathLike",
    "Round",
    "RoundHook",
    "RoundMonitor",
    "VersionedState",
    "check_checkpoint_seed",
    "format_html_table",
    "format_text_table",
    "get_include",
    "get_library_dir",
    "get_parameter_specs",
    "is_verbose",
    "map_in_threads",
    "mark_argument",
    "mark_row",
    "monitor_rounds",
    "nest_metrics",
    "report_phase_times",
    "set_module",
    "to_builtin",
    "write_atomically",
]
