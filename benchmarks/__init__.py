"""Measurements of speed, size and memory. `python -m benchmarks --help` lists them."""
