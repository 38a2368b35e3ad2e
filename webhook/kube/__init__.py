"""What Kubernetes means: quantities, pods, workloads, defaulting, QoS and totals. No I/O."""
