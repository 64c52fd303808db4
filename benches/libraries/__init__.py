"""Adapters that train and serve each library through a common interface."""
