"""A deep ensemble of networks that differ only in their seeds.

The standard deviation of their predictions grows with the distance from the training data.
"""

import numpy as np
from sklearn.neural_network import MLPRegressor

from bagging import BaggingRegressor

rng = np.random.default_rng(0)
x = rng.uniform(-2, 2, size=(200, 1))
y = np.sin(2 * x[:, 0]) + rng.normal(scale=0.1, size=len(x))

network = MLPRegressor(hidden_layer_sizes=(32, 32), learning_rate_init=0.01, max_iter=1000)
ensemble = BaggingRegressor(network, 8, bootstrap=False).fit(x, y)

print("The data lie between -2 and 2.\n  distance     std")
for distance in (1, 3, 5, 8):
    _, std = ensemble.predict([[-distance], [distance]], return_std=True)
    print(f"  {distance:8}  {std.mean():6.3f}")
