"""Conditions for tests that depend on the version of another library."""

import pytest
import sklearn


def require_xgboost_3_2():
    """Skips the rest of a test that compares training results or defaults with XGBoost's."""
    if not pytest.importorskip("xgboost").__version__.startswith("3.2."):
        pytest.skip("gbdt follows the training rules and defaults of XGBoost 3.2")


def require_sklearn_before_1_10():
    """Skips a test whose pickle contains estimators of scikit-learn 1.9."""
    if tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 10):
        pytest.skip("scikit-learn 1.10 cannot use its estimators pickled by earlier versions")
