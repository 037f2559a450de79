"""A table and an `Axes` in, a figure out."""
