"""Scoring a batch on the GPU, once the processor has vouched for it."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from threading import Lock
from typing import Any

import numpy as np

from gazewalk.arrays import Floats, Ints
from gazewalk.errors import InputError, listing, missing_extra
from gazewalk.models.kernel.layout import Hooks, Trials
from gazewalk.models.mechanisms import Mechanism

OnProcessor = Callable[[Ints, Floats], None]  # fills in the probabilities of some pairs
_COMPARED_PAIRS = 16
_MOST_BITS_APART, _NEGLIGIBLE = 2e-3, 1e-3  # the second is a share of the uniform probability
_vouched: set[Any] = set()
_vouching = Lock()


def launching() -> Any:
    """The module that talks to the GPU, or an error that says why there is none."""
    if not find_spec("numba_cuda"):
        raise missing_extra('The device "cuda", which runs on Python 3.14 only,', "gpu")
    from gazewalk.models.kernel.cuda import launching

    if not launching.has_gpu():
        raise InputError(
            'The device "cuda" needs an NVIDIA GPU and its driver, but none answers. Check that `nvidia-smi` lists '
            "one, or leave the device out."
        )
    return launching


def _places(trials: Trials, pairs: Ints) -> Ints:
    """Where the pairs' wanted probabilities lie."""
    wanted = np.split(trials.wanted, trials.bounds[1:-1])
    return np.concatenate([offset + np.flatnonzero(wanted[trial]) for _, trial, offset in pairs])


def _compare(found: Floats, trials: Trials, pairs: Ints, on_processor: OnProcessor) -> None:
    """Raises a mechanism's own error, if it has one."""
    on_processor(pairs, expected := np.empty(len(found)))
    places, least = _places(trials, pairs), _NEGLIGIBLE / trials.saliency.shape[1] ** 2
    ours, theirs = expected[places], found[places]
    if not (agree := abs(theirs - ours) <= np.maximum((2**_MOST_BITS_APART - 1) * ours, least)).all():
        raise InputError(
            f"The GPU gives a fixation the probability {theirs[~agree][0]:.6g}, and the processor "
            f"{ours[~agree][0]:.6g}, so its results cannot be trusted. Leave the device out, and report this with the "
            "GPU's name."
        )


def score(
    inhibition: str | None,
    factors: Sequence[Mechanism],
    trials: Trials,
    settings: np.ndarray,
    hooks: Hooks,
    pairs: Ints,
    probability: Floats,
    on_processor: OnProcessor,
) -> None:
    """Fill in every row's probabilities. Without an inhibition there are no dynamics."""
    gpu, cells = launching(), trials.saliency.shape[1]
    if cells > gpu.MOST_CELLS:
        raise InputError(
            f"A GPU takes grids of up to {gpu.MOST_CELLS}, not {cells}. Lower the grid, or leave the device out."
        )
    functions = tuple((each.function, tuple(each.parameters)) for each in factors)
    variant = gpu.Variant(cells, inhibition, functions, trials.further_index.shape[1])
    # A GPU cannot check the indices in a user's code, so the processor goes through each new trial once.
    if any(each.source for each in factors) and not gpu.is_uploaded(trials):
        on_processor(pairs[np.unique(pairs[:, 1], return_index=True)[1]], probability)
    try:
        probability[:] = gpu.probabilities(variant, trials, settings, hooks, pairs)
    except gpu.CannotCompile as error:
        raise InputError(
            f"A GPU cannot run {listing(each.name for each in factors if each.source)}. It makes no new arrays or "
            "lists, and has only part of NumPy. Write the mechanism with numbers and loops, or leave the device out."
        ) from error
    failed = np.isnan(probability.reshape(len(settings), -1)[:, trials.wanted]).any(axis=1)
    if failed.any():
        _compare(probability, trials, pairs[pairs[:, 0] == failed.argmax()], on_processor)
    with _vouching:
        if variant not in _vouched:
            _compare(probability, trials, pairs[:: -(-len(pairs) // _COMPARED_PAIRS)], on_processor)
            _vouched.add(variant)
