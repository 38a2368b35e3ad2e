"""Kustomizations, and which of their files sets which value."""
