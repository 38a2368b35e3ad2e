"""The one decision that every interface shares. Start at `decide`."""
