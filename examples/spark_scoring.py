"""Scores a Spark DataFrame. Every executor needs gbdt-ensembles and pyarrow."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

import gbdt


def score_batches(model: gbdt.Model, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Appends `prediction`: a list of each row's class probabilities or predicted values."""
    predict = model.predict if model.classes is None else model.predict_proba
    for batch in batches:
        if batch.num_rows == 0:
            continue
        values = predict(batch, n_jobs=1)  # Spark runs one task on each core
        offsets = np.arange(0, values.size + 1, values.size // batch.num_rows, dtype=np.int32)
        yield batch.append_column("prediction", pa.ListArray.from_arrays(offsets, values.ravel()))


def score_data_frame(model: gbdt.Model, data_frame: Any) -> Any:
    """Returns the Spark DataFrame `data_frame` with the column `prediction`."""
    from pyspark.sql.types import ArrayType, DoubleType, StructField, StructType

    # Each Python worker loads the model once, and keeps its prediction engines between tasks.
    broadcast_model = data_frame.sparkSession.sparkContext.broadcast(model)
    schema = StructType([*data_frame.schema, StructField("prediction", ArrayType(DoubleType()))])
    return data_frame.mapInArrow(
        lambda batches: score_batches(broadcast_model.value, batches), schema
    )
