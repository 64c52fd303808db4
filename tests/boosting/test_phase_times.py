"""The phase times that verbose=2 prints."""

import re

import numpy as np

from gbdt import GBDTRegressor

X = np.random.default_rng(0).normal(size=(20_000, 20))
y = X[:, 0] * X[:, 1]


def parse_phase_seconds(text):
    return {name: float(seconds) for name, seconds in re.findall(r"(?m)^  (\D+?) +([\d.]+)$", text)}


def test_phases_do_not_overlap_and_do_not_change_the_model(capsys):
    timed = GBDTRegressor(50, n_jobs=1, random_state=0, verbose=2).fit(X, y)
    seconds = parse_phase_seconds(capsys.readouterr().err)
    elapsed_seconds = seconds.pop("elapsed")
    assert min(seconds["binning"], seconds["gradients"], seconds["histograms and splits"]) > 0
    assert sum(seconds.values()) <= elapsed_seconds + 0.0005 * (len(seconds) + 1)  # rounding
    untimed = GBDTRegressor(50, n_jobs=1, random_state=0).fit(X, y)
    np.testing.assert_array_equal(timed.predict(X), untimed.predict(X))


def test_verbose_true_prints_no_phase_times(capsys):
    GBDTRegressor(2, verbose=True).fit(X, y)
    assert parse_phase_seconds(capsys.readouterr().err) == {}
