"""Matrix scaling of an automatic model that has one tree for all classes."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from gbdt import GBDTClassifier

CLASS_COUNT = 5


def center_scores(scores):
    return scores - scores.mean(axis=1, keepdims=True)


def test_calibrated_loss_matches_an_independent_minimization():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 3))
    logits = np.sin(2 * X) @ rng.normal(scale=3, size=(3, CLASS_COUNT))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    weights = 0.5 + np.arange(len(y)) % 2
    estimator = GBDTClassifier(sketch_size=2, learning_rate=0.3, validation_fraction=0.6)
    estimator.fit(X, y, weights, callbacks=[lambda state: state.number >= 4])  # underfits

    # There is one model, so its scores on the holdout are the calibrated out-of-fold scores.
    is_holdout = np.isfinite(estimator.oof_prediction_[:, 0])
    labels, row_weights = y[is_holdout], weights[is_holdout] / weights[is_holdout].mean()
    oof_scores = np.log(estimator.oof_prediction_[is_holdout])
    margins = center_scores(oof_scores - np.log(np.bincount(y, weights)))
    inputs = np.column_stack([margins, np.ones(len(labels))])
    scores = estimator.decision_function(X[is_holdout])
    affine_scores = inputs @ np.linalg.lstsq(inputs, center_scores(scores), rcond=1e-9)[0]
    np.testing.assert_allclose(affine_scores, center_scores(scores), atol=1e-8)

    def compute_loss(scores):
        return -row_weights @ log_softmax(scores, axis=1)[np.arange(len(labels)), labels]

    penalties = np.full((CLASS_COUNT + 1, CLASS_COUNT), CLASS_COUNT)
    penalties[:-1][~np.eye(CLASS_COUNT, dtype=bool)] *= CLASS_COUNT - 1

    def compute_objective(values):
        coefficients = values.reshape(penalties.shape)
        return compute_loss(oof_scores + inputs @ coefficients) + np.sum(
            penalties * coefficients**2
        )

    coefficients = minimize(compute_objective, np.zeros(penalties.size)).x.reshape(penalties.shape)
    expected_loss = compute_loss(oof_scores + inputs @ coefficients)
    expected_reduction = compute_loss(oof_scores) - expected_loss
    assert expected_reduction > 10
    assert abs(compute_loss(scores) - expected_loss) < 0.1 * expected_reduction
