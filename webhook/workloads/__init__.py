"""One pass over a cluster, which gives every command the same record of each workload."""
