"""Sizes from measured use, for the workloads of a cluster and for the files that they come from."""
