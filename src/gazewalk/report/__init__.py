"""Results in, a page out. Nothing here fits or simulates a scanpath model."""
