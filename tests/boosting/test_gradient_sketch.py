"""One tree for all classes, with splits that are searched on a sketch of their gradients."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss

import gbdt
from gbdt import GBDTClassifier


def make_classes(row_count, class_count, has_shared_columns=True):
    """Returns labels whose logits use the same four columns, or one column for each class."""
    rng = np.random.default_rng(0)
    if has_shared_columns:
        X = rng.normal(size=(row_count, 4))
        logits = X @ rng.normal(scale=2, size=(4, class_count))
    else:
        X = (rng.random((row_count, class_count)) < 0.1).astype(float)
        logits = 4 * X
    return X, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


@pytest.mark.parametrize("sketch_size", [1, 3])
def test_leaf_values_are_the_newton_steps_of_every_class(sketch_size):
    class_count, l2_penalty = 11, 2.0
    X, y = make_classes(1501, class_count)
    weights = np.random.default_rng(1).exponential(size=len(y))
    weights /= weights.mean()
    estimator = GBDTClassifier(
        3, sketch_size=sketch_size, max_leaf_nodes=6, l2_regularization=l2_penalty
    ).fit(X, y, weights)
    trees, row_leaves = estimator.model_.trees(), estimator.apply(X).reshape(len(y), -1)
    assert len(trees) == 3
    scores = np.tile(np.log(np.bincount(y, weights) / len(y)), (len(y), 1))
    for tree, leaves in zip(trees, row_leaves.T, strict=True):
        probabilities = softmax(scores, axis=1)
        membership = (leaves == np.arange(6)[:, None]) * weights
        gradients = membership @ (probabilities - np.eye(class_count)[y])
        variances = membership @ (probabilities * (1 - probabilities))
        expected = -0.1 * gradients / (variances * class_count / (class_count - 1) + l2_penalty)
        np.testing.assert_allclose(tree["value"], expected, atol=1e-6)
        scores += expected[leaves]


def test_sketch_reaches_the_loss_of_the_search_on_all_classes():
    X, y = make_classes(4000, 12)
    sketched_loss, exact_loss = (
        log_loss(
            y[2000:],
            GBDTClassifier(60, max_leaf_nodes=8, l2_regularization=1, **parameters)
            .fit(X[:2000], y[:2000])
            .predict_proba(X[2000:]),
        )
        for parameters in ({"sketch_size": 2}, {"vector_leaves": True})
    )
    assert sketched_loss < 1.05 * exact_loss


def test_warm_start_continues_the_sequence_of_sketches():
    X, y = make_classes(600, 6)
    continued = GBDTClassifier(2, sketch_size=2, warm_start=True).fit(X, y)
    continued.set_params(n_estimators=5).fit(X, y)
    expected = GBDTClassifier(5, sketch_size=2).fit(X, y)
    np.testing.assert_allclose(continued.predict_proba(X), expected.predict_proba(X), rtol=1e-9)


@pytest.mark.parametrize("has_shared_columns", [True, False])
def test_automatic_mode_selects_the_sketch_if_classes_share_columns(has_shared_columns):
    X, y = make_classes(1000, 12, has_shared_columns)
    chosen = GBDTClassifier(cv=2).fit(X, y).chosen_
    assert chosen["vector_leaves"] == ("sketch_size" in chosen) == has_shared_columns


@pytest.mark.parametrize(
    ("class_count", "parameters", "message"),
    [
        (2, {"sketch_size": 1}, "at least 3 classes"),
        (4, {"sketch_size": 4}, r"below the number of classes \(4\)"),
        (4, {"sketch_size": 2, "vector_leaves": False}, "vector_leaves=False"),
        (4, {"sketch_size": 2, "ordered_boosting": True}, "ordered_boosting=True"),
    ],
)
def test_unsupported_sketch_is_an_error(class_count, parameters, message):
    with pytest.raises(gbdt.InputError, match=f"sketch_size.*{message}"):
        GBDTClassifier(2, **parameters).fit(*make_classes(200, class_count))
