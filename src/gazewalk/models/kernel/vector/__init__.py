"""A vector type for Numba, and its arithmetic. Nothing here knows of eyes."""
