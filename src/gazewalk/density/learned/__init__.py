"""Saliency learnt from fixations: a small readout on the features of a frozen vision transformer."""
