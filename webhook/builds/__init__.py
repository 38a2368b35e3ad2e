"""Kustomize overlays and Helm charts: finding and rendering them, and editing their sources.

A *build* is one overlay, or one chart with its values. A *rendering* is what kustomize or helm
prints for it. Nothing here writes to the user's files.
"""
