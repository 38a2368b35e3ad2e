"""Manifests through the engine into one report, for `plimsoll check` and the dry run."""
