"""What a policy would do to the workloads that a cluster holds, and to its nodes."""
