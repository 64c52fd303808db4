"""Reads a model file in any supported format, for training that continues from it."""

import os
import re
from pathlib import Path
from typing import Any

from gbdt._importers.catboost import from_catboost
from gbdt._importers.lightgbm import from_lightgbm
from gbdt._importers.xgboost import from_xgboost
from gbdt._model import Model, load

_PREFIX_SIZE = 256
# The magic number of CatBoost's binary format, or a top-level key of its JSON format.
_CATBOOST_PREFIX = re.compile(
    rb'CBM1|{\s*"(ctr_data|features_info|model_info|oblivious_trees|scale_and_bias|trees)"'
)


def read_init_model(init_model: Any) -> Model:
    """Returns `init_model` if it is a Model, or reads a model file of gbdt or another library."""
    if isinstance(init_model, Model):
        return init_model
    if not isinstance(init_model, str | os.PathLike):
        raise TypeError(
            f"init_model must be a Model or a path, not a {type(init_model).__name__}: pass an "
            "estimator's model_, or the result of an importer such as gbdt.from_lightgbm"
        )
    with Path(init_model).open("rb") as file:
        prefix = file.read(_PREFIX_SIZE)
    if prefix.startswith((b"tree\n", b"tree\r")):
        return from_lightgbm(init_model)
    if _CATBOOST_PREFIX.match(prefix):
        return from_catboost(init_model)
    return from_xgboost(init_model) if prefix.startswith(b"{") else load(init_model)
