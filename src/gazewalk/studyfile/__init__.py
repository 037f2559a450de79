"""A study file, checked against its data."""
