"""Generated data for demos and benchmarks."""
