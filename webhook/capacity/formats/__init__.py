"""What `capacity` and `allocatable` print."""
