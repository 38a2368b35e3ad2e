"""A report of `check` or of the dry run, in each format."""
