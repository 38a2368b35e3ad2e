"""The watches and reconcilers that a replica runs against its cluster."""
