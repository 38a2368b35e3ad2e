"""Results as people and programs read them: text, JSON, SARIF and the rest."""
