"""How alike two whole scanpaths are."""
