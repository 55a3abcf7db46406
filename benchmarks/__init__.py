"""Run with `python -m benchmarks`. docs/reference/performance.md has the method."""
