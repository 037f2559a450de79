"""Commands that describe scanpaths without fitting."""
