"""The one decision that every interface shares."""
