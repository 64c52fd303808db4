"""The accelerated failure time loss."""

import re

import numpy as np
import pytest
import xgboost
from scipy import stats

import gbdt
from gbdt import _core
from gbdt._data import TrainingInput

DISTRIBUTIONS = {"normal": stats.norm, "logistic": stats.logistic, "extreme": stats.gumbel_l}
SCALE = 0.7

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 2))
TIMES = np.exp(X[:, 0] + SCALE * RNG.normal(size=400))
# In turn: exact, right-censored, left-censored, interval-censored, and a very narrow interval.
BOUNDS = TIMES[:, None] * np.tile(
    [[1, 1], [0.7, np.inf], [0, 1.5], [0.5, 2], [1, 1.00001]], (80, 1)
)


def compute_losses(name, bounds, raw_scores):
    distribution = DISTRIBUTIONS[name]
    with np.errstate(all="ignore"):
        lower, upper = (np.log(bounds).T - raw_scores) / SCALE
        probabilities = np.where(
            lower > 0,
            distribution.sf(lower) - distribution.sf(upper),
            distribution.cdf(upper) - distribution.cdf(lower),
        )
        densities = distribution.pdf(lower) / (SCALE * bounds[:, 0])
        return -np.log(np.where(lower == upper, densities, probabilities))


def make_objective(name, bounds):
    parameters = {"loss": "aft", "aft_distribution": name, "aft_scale": SCALE}
    return _core.Objective(TrainingInput(None, _core.Task.regression, bounds), parameters)


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_loss_and_derivatives_match_scipy(name):
    raw_scores = np.log(TIMES) + np.linspace(-2, 4, 400)
    objective, step = make_objective(name, BOUNDS), 1e-2
    below, losses, above = (compute_losses(name, BOUNDS, raw_scores + s) for s in (-step, 0, step))
    assert objective.compute_mean_loss(raw_scores) == pytest.approx(losses.mean(), rel=1e-9)
    derivatives = objective.compute_derivatives(raw_scores)
    gradients, hessians = (above - below) / (2 * step), (above - 2 * losses + below) / step**2
    np.testing.assert_allclose(derivatives.gradients[:, 0], gradients, rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(derivatives.hessians[:, 0], hessians, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_far_tails_have_finite_gradients_toward_the_interval(name):
    objective = make_objective(name, BOUNDS)
    for shift, unbounded_rows in (200, slice(1, None, 5)), (-200, slice(2, None, 5)):
        raw_scores = np.log(TIMES) + shift
        derivatives = objective.compute_derivatives(raw_scores)
        assert np.isfinite(
            [objective.compute_mean_loss(raw_scores), derivatives.hessians.sum()]
        ).all()
        assert (derivatives.hessians >= 0).all()
        np.testing.assert_allclose(derivatives.gradients[unbounded_rows], 0, atol=1e-50)
        assert (np.delete(derivatives.gradients, unbounded_rows) * np.sign(shift) > 1).all()


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_likelihood_matches_xgboost_and_decreases_from_the_optimal_constant(name):
    model = gbdt.GBDTRegressor(10, loss="aft", aft_distribution=name, aft_scale=SCALE)
    model.set_params(metric=["aft_nll", "interval_accuracy"]).fit(X, BOUNDS)
    history, times = model.history_["training"], model.predict(X)
    constants = np.linspace(-1, 1, 201)
    constant_loss = min(compute_losses(name, BOUNDS, constant).mean() for constant in constants)
    assert history["aft_nll"][0] == pytest.approx(constant_loss, abs=1e-4)
    assert history["aft_nll"][-1] < constant_loss - 0.2
    is_inside = (BOUNDS[:, 0] <= times) & (times <= BOUNDS[:, 1])
    assert history["interval_accuracy"][-1] == pytest.approx(is_inside.mean())
    bounds = {"label_lower_bound": BOUNDS[:, 0], "label_upper_bound": BOUNDS[:, 1]}
    matrix = xgboost.DMatrix(X, base_margin=np.log(times), nthread=1, **bounds)
    parameters = {"aft_loss_distribution": name, "aft_loss_distribution_scale": SCALE, "nthread": 1}
    parameters |= {"objective": "survival:aft", "eval_metric": "aft-nloglik", "eta": 0}
    xgboost.train(parameters, matrix, 1, evals=[(matrix, "all")], evals_result=(log := {}))
    expected = log["all"]["aft-nloglik"][0]
    assert history["aft_nll"][-1] == pytest.approx(expected, rel=1e-3)


def test_automatic_mode_recovers_the_times_and_scores_the_concordance():
    model = gbdt.GBDTRegressor(loss="aft", aft_scale=SCALE, effort="quick").fit(X, BOUNDS)
    times = model.predict(X)
    assert abs(np.mean(np.log(times) - X[:, 0])) < 0.1
    assert np.std(np.log(times) - X[:, 0]) < 0.4
    is_earlier = BOUNDS[:, 1, None] < BOUNDS[:, 0]
    expected = (1 + np.sign(times - times[:, None]))[is_earlier].mean() / 2
    assert model.score(X, BOUNDS) == pytest.approx(expected)


def test_structured_array_is_right_censored_and_an_offset_rescales_time():
    has_event = np.arange(400) % 3 > 0
    structured = np.rec.fromarrays([has_event, TIMES], names="event,time")
    expected = gbdt.GBDTRegressor(3, loss="aft").fit(X, structured).predict(X)
    bounds = np.c_[TIMES, np.where(has_event, TIMES, np.inf)] * np.exp(X[:, 1:])
    model = gbdt.GBDTRegressor(3, loss="aft").fit(X, bounds, offset=X[:, 1])
    np.testing.assert_allclose(model.predict(X, offset=0), expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([2, 1], "y has the bounds 2 and 1 in row 1"),
        ([0, 0], "y has the bounds 0 and 0 in row 1"),
        ([np.inf, np.inf], "y has the bounds inf and inf in row 1"),
        ([-1, 1], "y is -1 in row 1, but must be at least 0"),
    ],
)
def test_invalid_bounds_are_rejected(row, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        gbdt.GBDTRegressor(1, loss="aft").fit(X[:2], [[1, 1], row])
