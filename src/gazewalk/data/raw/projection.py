"""From a head-mounted camera's frame to the image, by the image's corners in that frame."""

import numpy as np

from gazewalk.arrays import Floats

_LONGEST_UNSEEN_SECONDS = 0.2


def corners_at(times: Floats, frame_times: Floats, corners: Floats) -> Floats:
    """The corners' eight numbers at each time, from the frames around it. NaN where those are too far apart."""
    seen = ~np.isnan(corners).any(axis=1) & ~np.isnan(frame_times)
    order = np.argsort(frame_times[seen], kind="stable")
    frame_times, corners = frame_times[seen][order], corners[seen][order]
    if not len(frame_times):
        return np.full((len(times), 8), np.nan)
    last = len(frame_times) - 1
    before = frame_times[np.clip(np.searchsorted(frame_times, times, side="right") - 1, 0, last)]
    after = frame_times[np.clip(np.searchsorted(frame_times, times), 0, last)]
    known = abs(times - before) + abs(after - times) <= _LONGEST_UNSEEN_SECONDS
    return np.where(
        known[:, None], np.column_stack([np.interp(times, frame_times, each) for each in corners.T]), np.nan
    )


def _homogeneous(points: Floats) -> Floats:
    return np.concatenate([points, np.ones((*points.shape[:-1], 1))], axis=-1)


def is_convex(corners: Floats) -> np.ndarray:
    """Whether the corners go round a quadrilateral, as those of a rectangle do from any point of view."""
    points = corners.reshape(-1, 4, 2)
    sides = np.roll(points, -1, axis=1) - points
    following = np.roll(sides, -1, axis=1)
    turns = sides[..., 0] * following[..., 1] - sides[..., 1] * following[..., 0]
    return abs(np.sign(turns).sum(axis=1)) == 4


def onto_image(gaze: Floats, corners: Floats) -> Floats:
    """Rows of x and y as fractions of the image, from its top left. The corners run clockwise from there."""
    top_left, top_right, bottom_right, bottom_left = _homogeneous(corners.reshape(-1, 4, 2)).transpose(1, 0, 2)
    # The transform's rows are three lines: the left edge, the top edge and the horizon on which opposite edges meet.
    left, top = np.cross(top_left, bottom_left), np.cross(top_left, top_right)
    right, bottom = np.cross(top_right, bottom_right), np.cross(bottom_left, bottom_right)
    horizon = np.cross(np.cross(left, right), np.cross(top, bottom))
    lines = np.stack([left, top, horizon], axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        scaled = np.einsum("nij,nj->ni", lines, _homogeneous(gaze)) / np.einsum("nij,nj->ni", lines, bottom_right)
        return np.where(scaled[:, 2:] > 0, scaled[:, :2] / scaled[:, 2:], np.nan)
