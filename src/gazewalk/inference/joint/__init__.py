"""One posterior for several units that share parameters or a population."""
