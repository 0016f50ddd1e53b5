"""Remit with each mechanism switched off in turn, beside a plain loop. Run it as `python -m benchmarks.ablation`."""
