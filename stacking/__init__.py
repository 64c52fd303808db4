"""Stacked ensembles, knowledge distillation, and weight averaging of neural networks."""

from stacking._distillation import Distillation, distill
from stacking._leaderboard import Leaderboard, MemberFailedWarning
from stacking._soup import soup
from stacking._stacking import StackingClassifier, StackingRegressor

__all__ = [
    "Distillation",
    "Leaderboard",
    "MemberFailedWarning",
    "StackingClassifier",
    "StackingRegressor",
    "distill",
    "soup",
]
