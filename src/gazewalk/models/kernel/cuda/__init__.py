"""The kernel's loops for a CUDA GPU. The equations and the mechanisms are the same functions as on a processor.

One block of threads walks one (parameter row, trial) pair. Each thread keeps a few cells of every map to itself, mostly
in registers, and the threads meet only to take a map's sum or its largest cell.
"""

import numpy as np

vars(np).setdefault("row_stack", np.vstack)  # numba-cuda 0.30 imports this name, which NumPy 2.5 removed
