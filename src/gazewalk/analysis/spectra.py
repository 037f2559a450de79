"""Amplitude spectra of square patches of an odd size."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from gazewalk.arrays import Floats, Ints, Singles

_BATCH_PIXELS = 100_000  # so that a batch stays in the processor's cache


def _amplitudes(patches: Singles, basis: Singles) -> Singles:
    """[sign of fx, |fy|, patch, |fx|] for patches indexed [y, patch, x]. The other half plane mirrors this one."""
    size, count, _ = patches.shape
    half = size // 2 + 1
    down = (basis @ patches.reshape(size, -1)).reshape(-1, size)
    (cos_cos, sin_cos), (cos_sin, sin_sin) = (down @ basis.reshape(2, half, size).mT).reshape(2, 2, half, count, half)
    power = np.empty((2, half, count, half), np.float32)
    np.add(np.square(cos_cos - sin_sin), np.square(sin_cos + cos_sin), out=power[0])
    np.add(np.square(cos_cos + sin_sin), np.square(sin_cos - cos_sin), out=power[1])
    return np.sqrt(power, out=power)


def _batches(image: Singles, corners: Ints, size: int) -> Iterator[Singles]:
    windows, step = sliding_window_view(image, (size, size)), max(_BATCH_PIXELS // size**2, 1)
    for start in range(0, len(corners), step):
        rows, columns = corners[start : start + step].T
        yield windows[rows, columns, np.arange(size)[:, None]]


def summed_amplitudes(image: Singles, corners: Ints, size: int) -> Floats:
    """The sums of |fft2| / size² and of its square, over the patches with these top-left (row, column).

    Each is indexed [fy, fx], with frequency zero in the middle. The transform is a product of real matrices, which
    is several times as fast as an FFT at a prime size such as 79.
    """
    half = size // 2 + 1
    angles = 2 * np.pi / size * np.outer(np.arange(half), np.arange(size))
    basis = (np.concatenate([np.cos(angles), np.sin(angles)]) / size).astype(np.float32)
    sums = np.zeros((2, 2, half, half))
    for patches in _batches(image, corners, size):
        amplitudes, ones = _amplitudes(patches, basis), np.ones(patches.shape[1], np.float32)
        sums[0] += ones @ amplitudes
        sums[1] += ones @ np.square(amplitudes, out=amplitudes)
    lower = np.concatenate([sums[:, 1, :, :0:-1], sums[:, 0]], axis=2)
    return np.concatenate([lower[:, :0:-1, ::-1], lower], axis=1)


def frequencies(size: int, pixels_per_degree: tuple[float, float]) -> pd.DataFrame:
    """fx and fy in cycles a degree, for each cell of a flattened spectrum."""
    cycles = (np.arange(size) - size // 2) / size
    return pd.DataFrame(
        {"fx": np.tile(cycles * pixels_per_degree[0], size), "fy": np.repeat(cycles * pixels_per_degree[1], size)}
    )


def amplitude_spectrum(patch: Floats, pixels_per_degree: float, size: int | None = None) -> pd.DataFrame:
    """One patch's |fft2| by fx and fy, as a share of its largest. An odd `size` pads it with zeros, for finer steps."""
    size = max(size or 0, *patch.shape) | 1
    amplitude = abs(np.fft.fftshift(np.fft.fft2(patch, (size, size)))).ravel()
    return frequencies(size, (pixels_per_degree, pixels_per_degree)).assign(amplitude=amplitude / amplitude.max())
