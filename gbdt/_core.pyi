from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gbdt._boosting import CustomMetric
from gbdt._data import Array, BatchStream, TrainingInput
from gbdt._runtime import PathLike, RoundHook

# module.cpp and files.cpp

def instruction_set() -> str: ...
def get_available_cpu_count() -> int: ...
def require_memory(byte_count: float, purpose: str) -> None: ...
def write_chunks_atomically(path: PathLike, chunks: Iterable[bytes]) -> None: ...
def set_fallback_zone_directory(directory: PathLike) -> None: ...

# parameters.cpp

class LearningRateOverrides:
    def set_rate(self, first_round: int, rate: float) -> None: ...

def make_rate_overrides() -> LearningRateOverrides: ...

class ParameterDescription:
    name: str
    default_value: str
    allowed_values: str
    description: str

def describe_parameters(learner_name: str) -> list[ParameterDescription]: ...
def format_unknown_parameter_error(name: str, valid_names: list[str]) -> str: ...

# data.cpp

def contains_only_strings(objects: Array, missing_marker: Any) -> bool: ...

class Schema:
    def __len__(self) -> int: ...
    def get_column_names(self) -> list[str] | None: ...
    def get_categories(self) -> dict[int, list[Any]]: ...
    def to_graph(self) -> dict[str, Any]: ...
    def read_columns(self, source: Source, columns: list[int]) -> NDArray[np.float64]: ...

class Source:
    def __init__(
        self, prepared_table: Any, expected_schema: Schema | None, n_jobs: int | None
    ) -> None: ...
    def __len__(self) -> int: ...
    def compute_checksum(self, first_row: int, n_jobs: int | None) -> int: ...

class BinnedDataset:
    def __init__(self, source: Source, parameters: dict[str, Any]) -> None: ...
    def __len__(self) -> int: ...
    @staticmethod
    def from_stream(
        stream: BatchStream, parameters: dict[str, Any], storage_directory: str
    ) -> BinnedDataset: ...
    def select_rows(self, row_indices: Array, n_jobs: int | None) -> BinnedDataset: ...
    @property
    def schema(self) -> Schema: ...

# model.cpp and predictor.cpp

class OutputKind(Enum):
    tree_sums = 0
    raw_scores = 1
    predictions = 2

class EngineKind(Enum):
    reference = 0
    binned = 1
    integer_key = 2
    simd_row = 3
    bitmask = 4

class Predictor:
    def __init__(self, data: bytes | dict[str, Any]) -> None: ...
    @property
    def schema(self) -> Schema: ...
    @property
    def tree_count(self) -> int: ...
    def to_bytes(self) -> bytes: ...
    def to_graph(self) -> dict[str, Any]: ...
    def get_nodes(self) -> list[dict[str, Any]]: ...
    def get_graph_outline(self) -> dict[str, Any]: ...
    def get_round_count(self) -> int | None: ...
    def slice_rounds(self, begin: int, end: int, step: int) -> Predictor: ...
    def get_source_columns(self) -> list[int]: ...
    def compile(self, n_jobs: int | None) -> None: ...
    def copy_with_engine(self, kind: EngineKind) -> Predictor: ...
    def select_engines(self, source: Source | None, row_count: int) -> list[EngineKind]: ...
    def get_compiled_engines(self) -> list[EngineKind]: ...
    def compute_importances(self, *, uses_gain: bool) -> NDArray[np.float64]: ...
    def predict_row(self, table: Any, output_kind: OutputKind, /) -> NDArray[np.float64] | None: ...
    def predict(
        self,
        source: Source,
        output_kind: OutputKind,
        *,
        offsets: Array | None = None,
        n_jobs: int | None = None,
        tree_range: tuple[int, int] | None = None,
        initial_sums: Array | None = None,
    ) -> NDArray[np.float64]: ...
    def predict_tree_std(self, source: Source, n_jobs: int | None) -> NDArray[np.float64]: ...
    def find_leaves(self, source: Source, n_jobs: int | None) -> NDArray[np.int32]: ...

class TypedColumn:
    index: int
    name: str | None
    is_temporal: bool

def find_typed_columns(source: Source) -> list[TypedColumn]: ...

# number_lists.cpp

def format_number_lists(values: Array, boundaries: Array, separator: str) -> list[str]: ...

# explain.cpp

def compute_shap_values(
    predictor: Predictor,
    source: Source,
    *,
    background: Source | None = None,
    interactions: bool = False,
    n_jobs: int | None = None,
) -> NDArray[np.float64]: ...
def compute_expected_scores(predictor: Predictor, background: Source | None) -> list[float]: ...

# objective.cpp

class LossDerivatives:
    gradients: Array
    hessians: Array

class GraphBuilder:
    def __init__(self, column_count: int) -> None: ...
    def add_node(self, node: dict[str, Any]) -> NDArray[np.int64]: ...
    def add_model(self, predictor: Predictor, column_slots: Array) -> NDArray[np.int64]: ...
    def build_predictor(self, graph: dict[str, Any]) -> Predictor: ...

class EarlyStopping:
    def __init__(
        self, parameters: dict[str, Any], *, metric_name: str, initial_loss: float
    ) -> None: ...
    @property
    def best_round(self) -> int: ...
    def should_stop(self, round_number: int, loss: float) -> bool: ...

class LabelKind(Enum):
    targets = 0
    single_target = 1
    survival = 2
    interval = 3
    class_probabilities = 4

class PredictionKind(Enum):
    point_estimate = 0
    quantiles = 1
    mean_and_std = 2
    survival_time = 3
    relative_score = 4

class LossDescriptor:
    @property
    def name(self) -> str: ...
    @property
    def task(self) -> Task: ...
    @property
    def metric_name(self) -> str: ...
    @property
    def label_kind(self) -> LabelKind: ...
    @property
    def prediction_kind(self) -> PredictionKind: ...
    @property
    def is_custom(self) -> bool: ...
    @property
    def parameter_name(self) -> str | None: ...

def get_losses() -> list[LossDescriptor]: ...

class Objective:
    def __init__(self, training_input: TrainingInput, parameters: dict[str, Any]) -> None: ...
    def compute_base_scores(self) -> list[float]: ...
    def compute_derivatives(self, raw_scores: Array) -> LossDerivatives: ...
    def compute_relative_loss(self, raw_scores: Array) -> float | None: ...
    def compute_mean_loss(self, raw_scores: Array) -> float: ...
    def make_holdout_split(self, validation_fraction: float, seed: int) -> tuple[Array, Array]: ...
    def make_cv_splits(self, fold_count: int, seed: int) -> list[tuple[Array, Array]]: ...
    def get_max_delta_step(self, output_index: int) -> float: ...
    def check_monotone_support(self) -> None: ...
    def check_offset_support(self) -> None: ...
    @property
    def metric_name(self) -> str: ...
    @property
    def link_name(self) -> str: ...
    @property
    def uses_leaf_quantiles(self) -> bool: ...
    @property
    def resolved_parameters(self) -> dict[str, Any]: ...

def get_link_output_count(link_name: str, input_count: int) -> int: ...
def broadcast_offsets(
    offsets: Array | None, *, row_count: int, score_count: int, link_name: str, takes_offset: bool
) -> NDArray[np.float64]: ...
def apply_link(link_name: str, raw_scores: Array) -> NDArray[np.float64]: ...
def compute_metric(
    training_input: TrainingInput,
    predictions: Array,
    *,
    metric: str,
    loss: str,
    label_gain: str = "exponential",
) -> float: ...

# training.cpp

class Task(Enum):
    regression = 0
    classification = 1
    ranking = 2

class PhaseTimer:
    def get_phase_seconds(self) -> list[tuple[str, float]]: ...

def make_phase_timer() -> PhaseTimer: ...

class OutOfFoldScores:
    row_indices: Array
    raw_scores: Array
    link_name: str

class BoostingResult:
    predictor: Predictor
    round_count: int
    init_round_count: int
    history: dict[tuple[str, str], list[float]]
    oof_scores: OutOfFoldScores | None

class TrainingSession:
    def __init__(
        self,
        training_input: TrainingInput,
        parameters: dict[str, Any],
        *,
        eval_inputs: dict[str, TrainingInput],
        custom_loss: Any,
        custom_metrics: Sequence[CustomMetric],
        init_model: Predictor | None,
        is_warm_start: bool = False,
    ) -> None: ...
    @property
    def round_count(self) -> int: ...
    def train_round(self, learning_rate: float | None = None) -> bool: ...
    def build_predictor(self) -> Predictor: ...
    def compute_metrics(self, set_name: str) -> list[tuple[str, float]]: ...
    def copy_scores(self, set_name: str, applies_link: bool) -> NDArray[np.float64]: ...

def refit_leaves(
    predictor: Predictor,
    training_input: TrainingInput,
    parameters: dict[str, Any],
    *,
    decay: float,
    custom_loss: Any,
) -> Predictor: ...
def train_gradient_boosting(
    training_input: TrainingInput,
    parameters: dict[str, Any],
    *,
    validation_input: TrainingInput | None = None,
    eval_inputs: dict[str, TrainingInput] = {},
    write_log_line: Callable[[str], None] | None = None,
    on_round_end: RoundHook | None = None,
    custom_loss: Any = None,
    custom_metrics: Sequence[CustomMetric] = (),
    init_model: Predictor | None = None,
    is_warm_start: bool = False,
    phase_timer: PhaseTimer | None = None,
) -> BoostingResult: ...

# forests.cpp

class ForestResult:
    predictor: Predictor
    unit_count: int
    draw_count: int
    sampling_weights: Array
    group_ids: Array
    leaf_labels: list[Array]
    oob_statistics: dict[str, Array]

def train_forest(
    training_input: TrainingInput,
    parameters: dict[str, Any],
    *,
    random_cuts: bool,
    balanced_subsample: bool,
    oob_statistics: dict[str, Array] | None = None,
    on_progress: Callable[[int], object] | None = None,
    init_model: Predictor | None = None,
    serialized_trees: Sequence[bytes] = (),
) -> ForestResult: ...
def train_serialized_trees(
    training_input: TrainingInput,
    parameters: dict[str, Any],
    *,
    random_cuts: bool,
    balanced_subsample: bool,
    computes_oob: bool,
    init_model: Predictor | None,
    first_tree: int,
    end_tree: int,
) -> bytes: ...
def sample_bag_counts(
    seed: int, tree_index: int, *, unit_count: int, draw_count: int, sampling_weights: Array
) -> NDArray[np.float32]: ...
def compute_sampling_weights(weights: Array, group_ids: Array | None) -> NDArray[np.float64]: ...
def find_duplicate_groups(
    training_input: TrainingInput, parameters: dict[str, Any]
) -> NDArray[np.uint32]: ...

class AdaBoostResult:
    predictor: Predictor | None
    estimator_weights: Array
    estimator_errors: Array

def train_adaboost_trees(
    training_input: TrainingInput, parameters: dict[str, Any]
) -> AdaBoostResult: ...
def train_adaboost(
    training_input: TrainingInput,
    parameters: dict[str, Any],
    fit_and_predict: Callable[[Array], Array],
) -> AdaBoostResult: ...
def resolve_thread_count(n_jobs: int) -> int: ...
def requests_holdout(parameters: dict[str, Any]) -> bool: ...
def get_default_holdout_fraction(row_count: int) -> float: ...
def is_main_split(training_row_count: int, max_training_row_count: int) -> bool: ...
def check_validation_input(
    training_input: TrainingInput, validation_input: TrainingInput, parameters: dict[str, Any]
) -> None: ...
def validate_weights(weights: Array, argument_name: str) -> None: ...

MIN_PROBABILITY: float

class DeviceArray:
    def __len__(self) -> int: ...
    def bin(self, parameters: dict[str, Any]) -> BinnedDataset: ...
    def apply_bins(self, training: BinnedDataset, n_jobs: int | None) -> BinnedDataset: ...
    def can_predict_in_place(self, predictor: Predictor) -> bool: ...

def view_device_array(capsule: Any) -> DeviceArray | None: ...
def parse_device(device: str) -> int | None: ...
def predict_on_device(
    predictor: Predictor,
    table: Source | DeviceArray,
    output_kind: OutputKind,
    *,
    device_index: int,
    offsets: NDArray[Any] | None,
    n_jobs: int | None,
) -> NDArray[np.float64]: ...
