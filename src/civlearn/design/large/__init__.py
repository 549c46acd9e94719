"""Tables larger than memory, read a partition at a time."""
