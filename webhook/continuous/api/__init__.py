"""What the continuous audit watches and writes, beside the inventory that each pass reads."""
