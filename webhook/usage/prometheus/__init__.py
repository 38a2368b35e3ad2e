"""History from Prometheus, or from a server with its API."""
