"""One saliency map for each trial: from fixations, files or arrays."""
