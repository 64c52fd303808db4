"""Compares the test error and serving cost of a booster, a forest, two stacks and a student.

    python examples/house_prices.py houses.parquet --target price

Without a file, the script generates synthetic data.
"""

import argparse
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split

import gbdt
from bagging import RandomForestRegressor
from stacking import StackingRegressor, distill


def generate_houses(row_count: int = 3000) -> Any:
    rng = np.random.default_rng(0)
    east, north = rng.uniform(-1, 1, (2, row_count))
    area, age = rng.lognormal(4.7, 0.35, row_count), rng.integers(0, 90, row_count)
    house_type = rng.choice(["flat", "terraced", "detached"], row_count)
    location_factor = 1 + np.exp(-4 * (east**2 + north**2)) + 0.2 * np.sin(5 * east + 3 * north)
    price = (
        2500
        * area**0.9
        * location_factor
        * (1 - age / 400)
        * np.where(house_type == "detached", 1.2, 1)
    )
    columns = {"east": east, "north": north, "area": area, "age": age, "kind": house_type}
    return pd.DataFrame(columns | {"target": price * rng.lognormal(0, 0.06, row_count)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("houses", nargs="?", help="a Parquet file")
    parser.add_argument("--target", default="target")
    parser.add_argument("--seconds", type=float, default=30, help="time limit per stack")
    options = parser.parse_args()
    houses = pd.read_parquet(options.houses) if options.houses else generate_houses()
    prices = houses.pop(options.target)
    X, X_test, y, y_test = train_test_split(houses, prices, random_state=0)

    models: dict[str, Any] = {
        "booster": gbdt.GBDTRegressor().fit(X, y),
        "forest": RandomForestRegressor(max_features=0.33, random_state=0).fit(X, y),
        "stack": StackingRegressor(layers=1, time_limit=options.seconds).fit(X, y),
        "two-layer stack": StackingRegressor(layers=2, time_limit=options.seconds).fit(X, y),
    }
    models["student"] = distill(models["stack"], X)

    print(models["two-layer stack"].leaderboard_, end="\n\n")
    print(f"{'':16}{'test RMSE':>12}{'latency, µs':>13}{'rows/s':>15}{'file, kB':>10}")
    for name, model in models.items():
        rmse = root_mean_squared_error(y_test, model.predict(X_test))
        latency, _, throughput, size = gbdt.serving_cost(model, X_test, seconds=0.2)
        print(f"{name:16}{rmse:12.5g}{1e6 * latency:13.0f}{throughput:15,.0f}{size / 1e3:10,.0f}")


if __name__ == "__main__":
    main()
