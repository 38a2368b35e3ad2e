"""A whole cluster, live or saved, as every command reads it."""
