"""What the commands' reports have in common: tables, amounts, progress and styles."""
