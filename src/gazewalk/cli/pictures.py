"""Commands that make and use pictures."""
