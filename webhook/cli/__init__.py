"""The plimsoll command, a module for each subcommand."""
