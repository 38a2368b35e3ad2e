"""YAML and JSON as kubectl reads them, with positions, and edits that keep every other byte."""
