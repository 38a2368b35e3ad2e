"""The condition under which the API server admits a pod without calling us."""
