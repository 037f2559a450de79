"""Graph-based visual saliency (Harel, Koch & Perona 2007).

Each feature map drives two Markov chains over a coarse grid of nodes. Both chains are reversible, so their equilibria
have closed forms and nothing is iterated.
"""

import numpy as np
from PIL import Image
from scipy import fft, ndimage

from gazewalk.arrays import Floats, Singles

NODES = 48  # along the picture's longer side
_PIXELS_PER_NODE = (8, 4, 2)  # the scales at which features are found
_ORIENTATIONS = np.radians([0, 45, 90, 135])
_WAVELENGTH, _ENVELOPE = 4.0, 2.0  # of the Gabor filters, in a scale's pixels
_ACTIVATION_REACH, _NORMALISATION_REACH = 0.15, 0.06  # σ, as shares of the longer side
_FAINTEST = 0.5 / 255  # a feature that varies by less is rounding noise, which normalising would blow up


def closeness(shape: tuple[int, int], sigma: float) -> Singles:
    """The paper's F between all pairs of nodes: a Gaussian of their distance."""
    down, across = (np.exp(-(np.subtract.outer(*[np.arange(count)] * 2) ** 2) / (2 * sigma**2)) for count in shape)
    # The floor keeps products out of the slow denormal range.
    return np.maximum(np.kron(down, across), 1e-20).astype(np.float32)


def activation(feature: Floats, near: Singles) -> Floats:
    """The equilibrium of the chain with edges |M(i) − M(j)| · F(i, j). They are symmetric, so it is the degree."""
    values = feature.ravel().astype(np.float32)
    degree = np.einsum("ij,ij->i", abs(values[:, None] - values), near).astype(np.float64)
    return (degree / degree.sum()).reshape(feature.shape)


def concentrated(active: Floats, near: Singles) -> Floats:
    """The equilibrium of the chain with edges A(j) · F(i, j) from i to j, which is A(i) · Σⱼ F(i, j) A(j)."""
    mass = active * (near @ active.ravel().astype(np.float32)).reshape(active.shape)
    return mass / mass.sum()


def _resized(plane: Floats, rows: int, columns: int) -> Floats:
    return np.asarray(Image.fromarray(plane.astype(np.float32)).resize((columns, rows), Image.Resampling.BILINEAR))


def _orientation_energies(intensity: Floats) -> list[Floats]:
    """The amplitude of a complex Gabor filter's answer at each orientation."""
    pad = int(4 * _ENVELOPE)
    padded = np.pad(intensity - intensity.mean(), pad, mode="symmetric")
    down, across = fft.fftfreq(padded.shape[0])[:, None], fft.fftfreq(padded.shape[1])

    def bump(x: float, y: float) -> Floats:
        return np.exp(-2 * (np.pi * _ENVELOPE) ** 2 * ((across - x) ** 2 + (down - y) ** 2))

    spectrum = fft.fft2(padded)
    filters = (bump(np.cos(angle) / _WAVELENGTH, np.sin(angle) / _WAVELENGTH) for angle in _ORIENTATIONS)
    # Taking out the answer at frequency zero makes a filter blind to plain brightness.
    return [abs(fft.ifft2(spectrum * (each - each[0, 0] * bump(0, 0))))[pad:-pad, pad:-pad] for each in filters]


def _features(red: Floats, green: Floats, blue: Floats) -> dict[str, list[Floats]]:
    """The paper's luminance, contrast and orientation maps, and opponent colours, which its grey pictures lacked."""
    intensity = (red.astype(np.float64) + green + blue) / 3
    variance = ndimage.uniform_filter(intensity**2, 5) - ndimage.uniform_filter(intensity, 5) ** 2
    return {
        "intensity": [intensity, np.sqrt(np.maximum(variance, 0))],
        "colour": [red - green, blue - (red + green) / 2],
        "orientation": _orientation_energies(intensity),
    }


def graph_saliency(colours: Floats) -> Floats:
    """The uncalibrated map of a picture given as [y, x, RGB] from 0 to 1. It has 48 nodes along the longer side."""
    rows, columns = (max(round(NODES * side / max(colours.shape[:2])), 2) for side in colours.shape[:2])
    wide, narrow = (closeness((rows, columns), share * NODES) for share in (_ACTIVATION_REACH, _NORMALISATION_REACH))
    planes = list(np.moveaxis(colours, -1, 0))
    channels: dict[str, list[Floats]] = {}
    for scale in _PIXELS_PER_NODE:
        planes = [_resized(plane, scale * rows, scale * columns) for plane in planes]
        for name, features in _features(*planes).items():
            at_nodes = (feature.reshape(rows, scale, columns, scale).mean(axis=(1, 3)) for feature in features)
            for feature in at_nodes:
                if np.ptp(feature) > _FAINTEST:
                    channels.setdefault(name, []).append(concentrated(activation(feature, wide), narrow))
    if not channels:
        return np.full((rows, columns), 1 / (rows * columns))
    return np.mean([np.mean(maps, axis=0) for maps in channels.values()], axis=0)
