"""Search targets, and the stimuli that hold them."""
