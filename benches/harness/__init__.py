"""Workloads, timing and reports that every benchmark suite shares."""
