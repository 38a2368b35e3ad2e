"""What workloads use: from kubelets, the metrics API, Prometheus and the status of their pods."""
