"""Plimsoll: a Kubernetes admission webhook that enforces resource policy."""

__version__ = "0.3.0"
