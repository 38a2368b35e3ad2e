"""A whole cluster, live or saved, as `audit` and `capacity` read it."""
