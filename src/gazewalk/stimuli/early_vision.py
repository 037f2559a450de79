"""How well the fovea tells two images apart, by the model of Schütt & Wichmann (2017)."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from scipy import fft, interpolate, linalg

from gazewalk.arrays import Floats, Singles
from gazewalk.data import limits
from gazewalk.errors import InputError, choices
from gazewalk.stimuli.vision_constants import FIRST_KNOT, KNOTS, LAST_KNOT, NONLINEARITIES, USUAL_MS, Nonlinearity

DEFAULT_MS = 80.0
_PUPIL_MM, _FOVEA_DEG, _FOVEA_PX = 4, 2, 256
_OCTAVES, _ORIENTATIONS = np.linspace(np.log2(0.5), np.log2(20), 12), 8
_OCTAVE_SD, _ANGLE_SD = 0.5945252602, 0.2964692365
_LEAST_RESPONSE = 1e-7  # far below any noise, and it keeps the powers within a float32
Pair = tuple[float, float]


@lru_cache(maxsize=2)
def _optical_transfer(shape: tuple[int, int], size: Pair) -> Singles:
    """M(f) = (1 + (f/u₁)²)^−0.62 · √D(f/u₀), with D the limit that diffraction sets (Watson 2013)."""
    f = np.hypot(fft.rfftfreq(shape[1], size[0] / shape[1]), fft.fftfreq(shape[0], size[1] / shape[0])[:, None])
    u = np.minimum(f / (_PUPIL_MM * np.pi * 1e6 / (555 * 180)), 1)
    diffraction = 2 / np.pi * (np.arccos(u) - u * np.sqrt(1 - u**2))
    aberration = (1 + (f / (21.95 - 5.512 * _PUPIL_MM + 0.3922 * _PUPIL_MM**2)) ** 2) ** -0.62
    return (aberration * np.sqrt(diffraction.clip(0))).astype(np.float32)


def _foveal_contrast(image: Floats, size: Pair, fixation: Pair) -> Singles:
    """c = (L / L̄ − 1) · w for the 2° around the fixation, after the eye's optics. Beyond the image lies its mean."""
    offsets = (image / image.mean() - 1).astype(np.float32)
    retinal = fft.irfft2(fft.rfft2(offsets) * _optical_transfer(image.shape, size), image.shape)
    scale = np.divide(image.shape[::-1], size)
    corners = (np.array(fixation) + np.array([[-0.5], [0.5]]) * _FOVEA_DEG) * scale
    first, last = np.floor(corners[0] + 1e-9).astype(int), np.ceil(corners[1] - 1e-9).astype(int)
    cut = Image.fromarray(retinal).crop((*first.tolist(), *last.tolist()))
    left, top, right, bottom = (corners - first).clip(0, cut.size).ravel()
    patch = np.asarray(cut.resize((_FOVEA_PX, _FOVEA_PX), Image.Resampling.BICUBIC, (left, top, right, bottom)), float)
    places = 2 * (4 * np.arange(_FOVEA_PX) + 1.5) / (4 * _FOVEA_PX - 1) - 1
    window = 0.5 + 0.5 * np.cos(np.pi * np.minimum(np.hypot(places, places[:, None]), 1))
    mean = np.average(patch, weights=window)
    return ((patch - mean) / (1 + mean) * window).astype(np.float32)


@cache
def _channels(variant: str, until_ms: float) -> Singles:
    """G = 2 exp(−(log₂ f − log₂ f_k)² / 2σ_f² − Δ² / 2σ_θ²) times the neural weight, as [channel, f_y, f_x]."""
    across = fft.fftfreq(_FOVEA_PX, _FOVEA_DEG / _FOVEA_PX)
    f, knots = np.hypot(across, across[:, None]), FIRST_KNOT | KNOTS[variant][until_ms] | LAST_KNOT
    octaves = np.log2(np.where(f > 0, f, 1))
    weight = interpolate.PchipInterpolator(np.log2(list(knots)), list(knots.values()))(octaves).clip(0) * (f > 0)
    turns = np.arctan2(across[:, None], across) - np.arange(_ORIENTATIONS)[:, None, None] * np.pi / _ORIENTATIONS
    angular = np.exp(-(((turns + np.pi) % (2 * np.pi) - np.pi) ** 2) / (2 * _ANGLE_SD**2))
    radial = 2 * weight * np.exp(-((octaves - _OCTAVES[:, None, None]) ** 2) / (2 * _OCTAVE_SD**2))
    gains = (radial[:, None] * angular).reshape(-1, *f.shape)
    return np.where(gains > 1e-12, gains, 0).astype(np.float32)


def _pooling(angle_sd: float) -> Singles:
    """Gaussian weights between channels. Those beyond the lowest and highest frequency count as zero."""
    steps = np.exp(-((_OCTAVES - _OCTAVES[0]) ** 2) / 2)
    apart = np.minimum(np.arange(_ORIENTATIONS), _ORIENTATIONS - np.arange(_ORIENTATIONS)) * np.pi / _ORIENTATIONS
    turns = np.exp(-(apart**2) / (2 * angle_sd**2))
    return np.kron(linalg.toeplitz(steps / (2 * steps.sum() - 1)), linalg.circulant(turns / turns.sum())).astype(
        np.float32
    )


def _responses(contrast: Singles, channels: Singles, values: Nonlinearity, *, is_local: bool) -> Singles:
    """r = a^(p+q) / (C^p + the pool of a^p), for each channel's amplitude a, as [channel, pixel]."""
    spectrum, driven, excited = fft.fft2(contrast), np.empty((len(channels), contrast.size), np.float32), []
    for k, channel in enumerate(channels):  # one at a time stays in the processor's cache
        logs = np.log(np.maximum(abs(fft.ifft2(spectrum * channel, overwrite_x=True)).ravel(), _LEAST_RESPONSE))
        np.exp(logs * (values.p + values.q), out=driven[k])
        own = np.exp(logs * values.p)
        excited.append(own if is_local else own.mean(keepdims=True))
    driven /= values.saturation**values.p + _pooling(values.pooled_angle) @ np.array(excited)
    return driven


def _luminances(first: ArrayLike, second: ArrayLike) -> list[Floats]:
    images = [np.asarray(each) for each in (first, second)]
    if (
        images[0].ndim != 2
        or images[0].shape != images[1].shape
        or any(each.dtype.kind not in "iuf" for each in images)
    ):
        raise InputError(
            f"The images have the shapes {images[0].shape} and {images[1].shape}, but should be luminances of one "
            "shape, indexed [y, x]."
        )
    if not all(each.size and 0 <= each.min() <= each.max() < np.inf and each.any() for each in images):
        raise InputError("Luminances are finite, never negative, and not all zero. Add the background to a contrast.")
    return images


def _pair(values: ArrayLike, name: str) -> Pair:
    if np.shape(values) != (2,) or not np.isfinite(pair := np.asarray(values, float)).all():
        raise InputError(f"{name} is {values!r}, but should be two numbers, across and down.")
    return float(pair[0]), float(pair[1])


def discriminability(
    first: ArrayLike,
    second: ArrayLike,
    *,
    size_deg: float | Sequence[float],
    time_ms: float = DEFAULT_MS,
    fixation_deg: Sequence[float] | None = None,
    variant: Literal["mean", "local"] = "mean",
) -> float:
    """Predict how well an observer tells two images apart, from the 2° around a fixation.

    Parameters
    ----------
    first, second : array_like
        Luminances in any linear unit, indexed [y, x]. A picture file's grey levels are not linear.
    size_deg : float or (float, float)
        The images' width and height in degrees, or their width alone.
    time_ms : float
        How long they are shown.
    fixation_deg : (float, float), optional
        From the top left corner. The default is the centre.
    variant : {"mean", "local"}
        Whether gain control pools over the whole fovea or at each pixel.

    Returns
    -------
    float
        d′ = √Σ (r₁ − r₂)² / (v₁ + v₂), the signal-to-noise ratio. Of forced choices, Φ(d′) are correct.
    """
    images = _luminances(first, second)
    rows, columns = images[0].shape
    size = _pair(np.multiply(size_deg, [1, rows / columns]) if np.ndim(size_deg) == 0 else size_deg, "size_deg")
    fixation = (size[0] / 2, size[1] / 2) if fixation_deg is None else _pair(fixation_deg, "fixation_deg")
    if min(size) <= 0 or not 0 < time_ms < np.inf:
        raise InputError(f"size_deg is {size_deg!r} and time_ms is {time_ms!r}, but both should be positive.")
    if not all(0 <= place <= extent for place, extent in zip(fixation, size, strict=True)):
        raise InputError(f"The fixation {fixation} lies outside the image of {size[0]:g}° × {size[1]:g}°.")
    if variant not in KNOTS:
        raise InputError(f"There is no variant '{variant}'. {choices(str(variant), KNOTS)}")
    limits.check_pixels(int(rows * columns * _FOVEA_DEG**2 / size[0] / size[1]), "The fovea at this size_deg")

    values = NONLINEARITIES[variant].get(time_ms, NONLINEARITIES[variant][USUAL_MS])
    channels = _channels(variant, min(until for until in KNOTS[variant] if time_ms <= until))
    one, other = (
        _responses(_foveal_contrast(each, size, fixation), channels, values, is_local=variant == "local")
        for each in images
    )
    squares = (
        float(((a - b) ** 2 / (2 * values.constant_noise + values.noise_factor * (a + b))).sum())
        for a, b in zip(one, other, strict=True)
    )
    return float(np.sqrt(sum(squares) * (_FOVEA_DEG / _FOVEA_PX) ** 2))
