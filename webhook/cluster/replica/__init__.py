"""What a replica follows in its cluster, and what it keeps true there."""
