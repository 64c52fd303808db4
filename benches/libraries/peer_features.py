"""The features that a practitioner would derive from dates and free text for another library."""

from typing import Any, Self

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import label_binarize

from benches.harness.job import Array, Job


def add_date_parts(X: Any) -> Any:
    """Replaces each timestamp column with its seconds, and adds its calendar fields."""
    for name in X.select_dtypes("datetime"):
        times = X[name].dt
        parts = {
            name: times.as_unit("s").astype("int64"),
            f"{name}_hour": times.hour + times.minute / 60,
            f"{name}_day_of_week": times.day_of_week,
            f"{name}_day": times.day,
            f"{name}_month": times.month,
            f"{name}_day_of_year": times.day_of_year,
        }
        X = X.assign(**parts)
    return X


class TextScorer:
    """Replaces a text column with its length and ridge scores of its word 1- and 2-grams."""

    def __init__(self, column: str) -> None:
        self.column = column
        self.vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2)
        self.ridge = Ridge(1.0)

    def fit(self, X: Any, y: Array, job: Job) -> Self:
        terms = self.vectorizer.fit_transform(X[self.column].fillna(""))
        targets = (
            label_binarize(y, classes=np.unique(y), neg_label=-1) if job.is_classification else y
        )
        folds = KFold(5, shuffle=True, random_state=0)
        self.oof_scores = cross_val_predict(self.ridge, terms, targets, cv=folds)
        self.ridge.fit(terms, targets)
        return self

    def transform(self, X: Any, is_training: bool = False) -> Any:
        strings = X[self.column].fillna("")
        scores = (
            self.oof_scores
            if is_training
            else self.ridge.predict(self.vectorizer.transform(strings))
        )
        columns = {f"text_score_{k}": score for k, score in enumerate(np.c_[scores].T)}
        return X.assign(**columns, **{self.column: strings.str.len()})


def derive_features(
    X: Any, y: Array, X_test: Any, job: Job, text_column: str | None
) -> tuple[Any, Any]:
    """The training and test tables with date parts and text scores."""
    if not hasattr(X, "select_dtypes"):
        return X, X_test
    if text_column is not None:
        scorer = TextScorer(text_column).fit(X, y, job)
        X, X_test = scorer.transform(X, is_training=True), scorer.transform(X_test)
    return add_date_parts(X), add_date_parts(X_test)
