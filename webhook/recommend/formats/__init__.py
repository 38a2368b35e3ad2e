"""The report of `plimsoll recommend`."""
