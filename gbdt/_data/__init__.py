"""Converts tables, labels and weights to the core's input. Loads without scikit-learn.

`parquet` is not imported here, because it needs PyArrow.
"""

from gbdt._data.arrays import (
    Array,
    FloatArray,
    check_no_missing,
    check_numeric_array,
    check_optional_numeric,
    check_row_array,
    encode_groups,
    is_missing,
    squeeze_column,
    to_array,
)
from gbdt._data.batch_stream import BatchStream
from gbdt._data.columns import convert_array_column, make_column_names
from gbdt._data.containers import convert_to_frame
from gbdt._data.dataset import (
    Dataset,
    get_batch_stream,
    get_binned_dataset,
    get_raw_table,
    read_encoded_columns,
)
from gbdt._data.device_arrays import copy_to_host, is_device_array, view_in_place
from gbdt._data.duplicates import find_duplicate_groups, infer_groups_for_cv
from gbdt._data.frames import (
    append_columns,
    concatenate_tables,
    gather_rows_by_column,
    get_column_names,
    get_column_values,
    permute_column,
    select_subset,
    splice_rows,
)
from gbdt._data.labels import (
    check_known_classes,
    check_labels,
    compute_class_weights,
    decode_probabilities,
    decode_raw_scores,
    deserialize_classes,
    encode_labels,
    find_classes,
    get_class_names,
    make_label_array,
    read_targets,
    serialize_classes,
)
from gbdt._data.tables import get_single_record, is_sparse, make_source
from gbdt._data.training_input import TrainingInput, format_eval_suffix, make_cv_splits

__all__ = [
    "Array",
    "BatchStream",
    "Dataset",
    "FloatArray",
    "TrainingInput",
    "append_columns",
    "check_known_classes",
    "check_labels",
    "check_no_missing",
    "check_numeric_array",
    "check_optional_numeric",
    "check_row_array",
    "compute_class_weights",
    "concatenate_tables",
    "convert_array_column",
    "convert_to_frame",
    "copy_to_host",
    "decode_probabilities",
    "decode_raw_scores",
    "deserialize_classes",
    "encode_groups",
    "encode_labels",
    "find_classes",
    "find_duplicate_groups",
    "format_eval_suffix",
    "gather_rows_by_column",
    "get_batch_stream",
    "get_binned_dataset",
    "get_class_names",
    "get_column_names",
    "get_column_values",
    "get_raw_table",
    "get_single_record",
    "infer_groups_for_cv",
    "is_device_array",
    "is_missing",
    "is_sparse",
    "make_column_names",
    "make_cv_splits",
    "make_label_array",
    "make_source",
    "permute_column",
    "read_encoded_columns",
    "read_targets",
    "select_subset",
    "serialize_classes",
    "splice_rows",
    "squeeze_column",
    "to_array",
    "view_in_place",
]
