"""Benchmarks of several workers on one database."""
