"""Property test: all prediction paths agree on random tables and parameters."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone

import bagging
import gbdt
from tests.support import libgbdt


def sample_choice(rng, *choices):
    return choices[rng.integers(len(choices))]


def make_random_column(rng, row_count, is_numeric):
    codes = rng.integers(0, sample_choice(rng, 1, 2, 5, 40, 400), row_count)
    numeric_columns = [
        rng.normal(size=row_count),
        np.sort(rng.lognormal(0, 30, row_count)),
        rng.choice([-np.inf, -0.0, 0, 5e-324, 1, np.inf], row_count),
        rng.normal(size=row_count) * (rng.random(row_count) < 0.05),
        codes + sample_choice(rng, 0, 1.7e9),
    ]
    column = pd.Series(
        sample_choice(
            rng, *numeric_columns, *([] if is_numeric else [np.char.add("é", codes.astype(str))])
        )
    )
    return column.mask(rng.random(row_count) < sample_choice(rng, 0, 0, 0.1, 0.9))


def make_random_table(rng):
    row_count, is_numeric = sample_choice(rng, 3, 65, 513, 1500, 5000), rng.random() < 0.5
    columns = {
        f"c{j}": make_random_column(rng, row_count, is_numeric)
        for j in range(sample_choice(rng, 1, 3, 9, 35))
    }
    frame = pd.DataFrame(columns)
    ranks = frame.iloc[:, :3].rank(pct=True).fillna(0.3).to_numpy(float)
    return frame, np.sin(5 * ranks).sum(axis=1) + rng.normal(scale=0.3, size=row_count), is_numeric


def sample_parameters(rng, **choices):
    return {
        name: sample_choice(rng, *values) for name, values in choices.items() if rng.random() < 0.4
    }


def make_random_problem(rng, signal):
    classes = np.searchsorted(
        np.quantile(signal, sample_choice(rng, [0.5], [0.1, 0.5, 0.98])), signal
    )
    multi_target = np.column_stack([signal, signal**2])
    tree_parameters = sample_parameters(
        rng,
        max_depth=[1, 3, 30],
        max_leaf_nodes=[2, 33, 300, None],
        min_samples_leaf=[1, 7],
        max_bins=[2, 17, 700],
        max_features=[0.3, 0.8],
    )
    boosting_parameters = tree_parameters | sample_parameters(
        rng,
        subsample=[0.2, 0.9],
        l1_regularization=[0.5],
        l2_regularization=[0, 30],
        random_cuts=[True],
        interaction_cst=[[[0]]],
    )
    regressor, forest_parameters = gbdt.GBDTRegressor, tree_parameters | {"random_state": 0}
    return sample_choice(
        rng,
        (gbdt.GBDTClassifier(6, **boosting_parameters), classes),
        (gbdt.GBDTClassifier(6, vector_leaves=True, **boosting_parameters), classes),
        (gbdt.GBDTClassifier(learning_rate=0.7, **boosting_parameters), classes),
        (
            regressor(
                6,
                loss=sample_choice(rng, "squared_error", "huber", "gaussian"),
                **boosting_parameters,
            ),
            signal,
        ),
        (
            regressor(
                6, loss=sample_choice(rng, "poisson", "gamma", "tweedie"), **boosting_parameters
            ),
            np.exp(signal),
        ),
        (regressor(6, loss="quantile", quantile=[0.2, 0.6], **boosting_parameters), signal),
        (regressor(6, **boosting_parameters), multi_target),
        (
            sample_choice(rng, bagging.RandomForestClassifier, bagging.ExtraTreesClassifier)(
                4, **forest_parameters
            ),
            classes,
        ),
        (
            sample_choice(rng, bagging.RandomForestRegressor, bagging.ExtraTreesRegressor)(
                4, **forest_parameters
            ),
            multi_target,
        ),
        (gbdt.AdaBoostClassifier(n_estimators=5, random_state=0), classes),
    )


def predict_outputs(model, X, **keywords):
    predictions = (model.predict if model.classes is None else model.predict_proba)(X, **keywords)
    return predictions.reshape(len(predictions), -1)


@pytest.mark.parametrize("seed", range(120))
def test_all_prediction_paths_agree(seed):
    rng = np.random.default_rng(seed)
    frame, signal, is_numeric = make_random_table(rng)
    estimator, y = make_random_problem(rng, signal)
    weights = sample_choice(rng, None, rng.lognormal(0, 2, len(y)))
    model = estimator.fit(frame, y, weights).model_
    polars_estimator = clone(estimator).set_params(n_jobs=5).fit(pl.from_pandas(frame), y, weights)
    assert polars_estimator.model_.to_bytes() == model.to_bytes()

    X_test = frame.apply(lambda column: column.sample(frac=1, random_state=rng).array)[:700]
    expected = predict_outputs(model, X_test, n_jobs=1)
    assert np.isfinite(expected).all()
    loaded = gbdt.Model.from_bytes(model.to_bytes())
    assert loaded.to_bytes() == model.to_bytes()
    c_model, records = libgbdt.load_model(model), X_test[:20].to_dict("records")
    predictions_by_path = {
        "deserialized": predict_outputs(loaded, X_test, n_jobs=3),
        "deserialized, second call": predict_outputs(loaded, X_test),
        "Polars": predict_outputs(model, pl.from_pandas(X_test)),
        "dicts": np.vstack([predict_outputs(model, record) for record in records]),
        "C table": libgbdt.predict(c_model, libgbdt.make_column_table(X_test)),
        "C rows": libgbdt.predict_rows(c_model, [record.values() for record in records]),
    }
    if is_numeric:
        predictions_by_path["array"] = predict_outputs(model, X_test.to_numpy(float))
        predictions_by_path["CSR"] = predict_outputs(
            model, sparse.csr_array(X_test.to_numpy(float))
        )
    for path_name, predictions in predictions_by_path.items():
        np.testing.assert_array_equal(predictions, expected[: len(predictions)], path_name)

    raw = model.predict_raw(X_test[:20])
    sums = model.shap_values(X_test[:20]).sum(axis=1) + model.expected_value()
    np.testing.assert_allclose(sums, raw, atol=1e-6 * np.abs(raw).max())
