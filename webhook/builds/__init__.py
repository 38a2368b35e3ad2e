"""Kustomize overlays and Helm charts: rendering them, and tracing and editing their sources.

A *build* is one overlay, or one chart with its values. A *rendering* is what kustomize or helm
prints for it. In the order in which `plimsoll check --fix` uses them:

    Find      discovery.py sorts files into builds and plain manifests. layout.py recognises a
              build's folder, and repository.py finds the other overlays that read a file.
    Render    build.py has the shared types, and programs.py runs the program, for
              kustomize/overlay.py and helm/chart.py.
    Locate    kustomize/origins.py and helm/origins.py trace a rendered field to a line of a
              source file (position.py).
    Plan      kustomize/edits.py and helm/edits.py turn changes to rendered objects into edits
              to source files (changes.py).
    Prove     proof.py renders an edited copy (copies.py), and compares it with the original.

source_files.py reads each source once, and fields.py reads and compares parsed YAML. Nothing here
writes to the user's files: webhook/check/fix_builds.py drives the last two steps.
"""
