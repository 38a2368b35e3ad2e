"""Node arithmetic: what is reserved, what more fits, and who loses under pressure. No I/O."""
