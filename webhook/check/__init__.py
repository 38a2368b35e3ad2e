"""Checking and fixing manifests, for `plimsoll check` and the dry run."""
