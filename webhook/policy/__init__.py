"""The policy document: its fields, its presets, and what it asks of one container."""
