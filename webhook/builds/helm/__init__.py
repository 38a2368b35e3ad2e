"""Helm charts, and which key of their values feeds which container."""
