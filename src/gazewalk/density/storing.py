"""Maps in a form that can be stored, and that needs none of the files that they came from."""

from collections.abc import Callable
from typing import Any

from gazewalk.density.base import Densities, ReadyDensities
from gazewalk.density.center_bias import CenterBias
from gazewalk.density.estimated import EstimatedDensities

_KINDS: dict[str, Callable[..., Densities]] = {
    "ready": ReadyDensities.from_stored,
    "estimated": EstimatedDensities.from_stored,
    "center_bias": CenterBias.from_stored,
}


def restored(stored: dict[str, Any]) -> Densities:
    """The maps that `Densities.stored` described."""
    return _KINDS[stored["kind"]](**{name: value for name, value in stored.items() if name != "kind"})
