"""Areas of interest, and which fixations lie in them."""
