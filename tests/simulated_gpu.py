"""A pytest plugin that adds to Numba's CUDA simulator what the kernel uses and it lacks. Set NUMBA_ENABLE_CUDASIM=1."""

import sys
import threading
import time
from collections import defaultdict
from types import ModuleType

import numpy as np
from numba import cuda
from numba.cuda.simulator import kernel, kernelapi

# The functions that threads call are compiled for the processor, so its data model and NumPy serve.
sys.modules["gazewalk.models.kernel.cuda.numbers"] = ModuleType("numbers")
WARPS = defaultdict(lambda: (threading.Barrier(32, timeout=120), [0.0] * 32))


class OnDevice(np.ndarray):
    """Unlike the simulator's own arrays, it can be passed to a compiled function."""

    def copy_to_host(self, host, stream):
        host[:] = self


def exchanged(self, mask, value, step):
    lane, (barrier, values) = self.threadIdx.x, WARPS[self.threadIdx.y]
    values[lane] = value
    barrier.wait()
    other = values[lane ^ step]
    barrier.wait()
    return other


def unwritten(self, shape, dtype):
    return np.full(shape, np.nan, dtype)


def is_alive_without_spinning(thread):
    if thread.threadIdx.x == 0:
        time.sleep(1e-3)
    return threading.Thread.is_alive(thread)


simulated_jit = cuda.jit
cuda.jit = lambda *signature, device=False, **_: simulated_jit(*signature, device=device)
cuda.to_device = lambda array, stream: array.copy().view(OnDevice)
kernelapi.FakeCUDAModule.shfl_xor_sync = exchanged
kernelapi.FakeCUDALocal.array = unwritten
kernel.BlockThread.is_alive = is_alive_without_spinning
