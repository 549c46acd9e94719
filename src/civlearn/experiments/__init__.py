"""Comparing methods: the baselines, a resumable runner, and the benchmarks built on them."""
