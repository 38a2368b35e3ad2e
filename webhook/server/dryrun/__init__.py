"""`POST /dry-run` and the playground."""
