"""Learned sizes, in three parts: `evidence` measures, `sizing` decides, and `healing` acts."""
