"""What a joint fit's chains propose: steps that adapt to a level's shape, and jumps between a unit's modes."""

import numpy as np

from gazewalk.arrays import Bools, Floats
from gazewalk.inference.joint.hierarchy import times
from gazewalk.inference.mixture import Mixture, around, fit_mixture

_DEGREES, _LENGTH_SD = 12, 0.7
_SINGLE_SHARE, _SINGLE_LENGTH = 0.25, 2.2
_ACCEPTANCE = 0.33
_DOUBT = 4  # independent draws a coordinate, at which their correlations are half believed
_LEAST_MODE_SHARE, _LEAST_POINTS_A_DIMENSION = 0.1, 15


class Steps:
    """Crank–Nicolson steps that keep a Student t, with one t for each block (Grumitt et al. 2024).

    At full length they are independent draws. They are shortened until a third of them are accepted.
    """

    def __init__(self, center: Floats, sd: float) -> None:
        self._shape(center, np.tile(sd**2 * np.eye(center.shape[1]), (len(center), 1, 1)))
        self.log_length = np.full(len(center), -0.7)
        self._tails = np.full(center.shape, 1 / center.shape[1])  # each coordinate's share of the single steps
        self._tuned, self._independent = 0, np.zeros(len(center))

    def _shape(self, center: Floats, covariance: Floats) -> None:
        self._center, self._covariance, self._root = center, covariance, np.linalg.cholesky(covariance)
        self._inverse = np.linalg.inv(self._root)

    def adapt(self, seen: Floats, *, afresh: bool) -> None:
        """To [iteration, walker, block, coordinate], as far as its independent draws outweigh the earlier ones."""
        size, flat = seen.shape[-1], seen.reshape(-1, *seen.shape[2:])
        offsets = (flat - (mean := flat.mean(axis=0))).swapaxes(0, 1)
        covariance = offsets.swapaxes(1, 2) @ offsets / len(flat)
        variances = covariance.diagonal(axis1=1, axis2=2) + 1e-12
        independent = len(flat) * ((np.diff(seen, axis=0) ** 2).mean(axis=(0, 1)) / variances).mean(axis=1) / 4
        earlier = 0 if afresh else self._independent / 2
        self._independent = earlier + independent
        # Means and variances are learnt from fewer draws than correlations are.
        trust, trust_in_all = (
            (independent / (self._independent + doubt))[:, None] for doubt in (_DOUBT, _DOUBT * size)
        )
        scales = np.sqrt(1 - trust + trust * variances / self._covariance.diagonal(axis1=1, axis2=2))
        rescaled = self._covariance * scales[:, :, None] * scales[:, None]
        self._shape(
            self._center + trust * (mean - self._center), rescaled + trust_in_all[..., None] * (covariance - rescaled)
        )
        tails = (abs((offsets**3).mean(axis=1)) / variances**1.5 + 0.2) ** 2
        self._tails += trust_in_all * (tails / tails.sum(axis=1, keepdims=True) - self._tails)

    def propose(self, points: Floats, rng: np.random.Generator) -> tuple[Floats, Floats, Bools]:
        """New points as [walker, block, coordinate], the log of each block's Hastings factor, and which to tune by."""
        z = times(self._inverse, points - self._center)
        # Lengths vary, so that a walker in a narrow corner still moves.
        length = np.exp(np.minimum(self.log_length + _LENGTH_SD * rng.standard_normal(z.shape[:2]), 0))[..., None]
        distance, degrees = _DEGREES + (z**2).sum(axis=-1), _DEGREES + z.shape[-1]
        scale = np.sqrt(distance / rng.chisquare(degrees, distance.shape))[..., None]
        z = np.sqrt(1 - length**2) * z + length * scale * rng.standard_normal(z.shape)
        hastings = degrees / 2 * np.log((_DEGREES + (z**2).sum(axis=-1)) / distance)
        is_whole = rng.random(distance.shape) > _SINGLE_SHARE
        stepped = np.where(is_whole[..., None], self._center + times(self._root, z), self._single(points, rng))
        return stepped, hastings * is_whole, is_whole

    def _single(self, points: Floats, rng: np.random.Generator) -> Floats:
        """A long random step of one coordinate, with the others in tow. No t reaches a tail along one axis alone."""
        blocks = np.arange(points.shape[1])
        chosen = (
            (self._tails.cumsum(axis=1) < rng.random((*points.shape[:2], 1))).sum(axis=2).clip(max=points.shape[2] - 1)
        )
        directions = self._covariance[blocks, chosen] / np.sqrt(self._covariance[blocks, chosen, chosen])[..., None]
        return points + directions * _SINGLE_LENGTH * rng.standard_t(2, (*chosen.shape, 1)).clip(-6, 6)

    def tune(self, accepted: Bools, counted: Bools) -> None:
        """By ever smaller changes, so that the chains' target stays as it is."""
        self._tuned += 1
        change = ((accepted - _ACCEPTANCE) * counted).mean(axis=0) * min(0.5, 15 / self._tuned)
        self.log_length = np.minimum(self.log_length + change, 2 * _LENGTH_SD)


def jumps(modes: Mixture, seen: Floats, rng: np.random.Generator) -> Mixture:
    """A proposal that covers each of a unit's modes, shaped by the points that the chains have visited there."""
    owners, shares, parts = modes.owners(seen), [], []
    for k in range(len(modes.shares)):
        own = seen[owners == k]
        shares.append(max(len(own) / max(len(seen), 1), _LEAST_MODE_SHARE))
        distinct = np.unique(own, axis=0)
        is_known = len(distinct) >= _LEAST_POINTS_A_DIMENSION * seen.shape[1]
        parts.append(fit_mixture(own, np.full(len(own), 1 / len(own)), rng) if is_known else around(modes.component(k)))
    return Mixture.joined(np.array(shares), parts)
