"""Draws the manual's pictures from a Parquet file of houses, whose price is `target`."""

import sys
from pathlib import Path

import pandas as pd

import gbdt
from stacking import StackingRegressor

X = pd.read_parquet(sys.argv[1])
y = X.pop("target")
model = gbdt.GBDTRegressor(300, learning_rate=0.05, max_leaf_nodes=12).fit(X, y)
pictures = {
    "summary": gbdt.plot.shap_summary(model, X, top=10),
    "waterfall": gbdt.plot.shap_waterfall(model, X, top=9),
    "tree": gbdt.plot.tree(model, 40),
    "stack": gbdt.plot.stack(StackingRegressor(layers=1, time_limit=10).fit(X, y)),
}
for name, ax in pictures.items():
    ax.figure.savefig(Path(__file__).with_name("pictures") / f"{name}.png", dpi=80)
