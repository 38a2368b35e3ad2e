"""`plimsoll audit --continuous`: the audit, repeated, as Events, PolicyReports and metrics."""
