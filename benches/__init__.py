"""Benchmarks against other boosting libraries. Run ``python -m benches --help``."""
