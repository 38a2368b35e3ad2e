"""Kustomize overlays and Helm charts: rendering them, and tracing and editing their sources."""
