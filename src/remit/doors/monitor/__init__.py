"""What an operator's probes and scraper ask of `serve` and `worker`: /healthz, /readyz and /metrics."""

PATHS = ("/healthz", "/readyz", "/metrics")
