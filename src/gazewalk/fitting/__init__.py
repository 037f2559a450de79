"""One model fitted to one set of trials, here or on a cluster."""
