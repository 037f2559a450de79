"""What each block's sample adds to a posterior."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gazewalk.arrays import Floats
from gazewalk.fitting.blocks import Block
from gazewalk.inference.diagnostics import Diagnostics
from gazewalk.inference.target import Sample

DEPTH = "nats below"  # a column of the peaks, under a name that no parameter can have
_DEEPEST_PEAK = 200.0  # nats below the highest. Lower ones are not stored


class Part(NamedTuple):
    chains: dict[str, Floats]
    checks: pd.DataFrame
    converged: bool
    log_prior: Floats
    log_likelihood: Floats | None = None  # [chain, draw, trial]
    peaks: pd.DataFrame | None = None
    evaluations: int = 0
    log_evidence: float = np.nan

    @classmethod
    def of_draws(cls, names: Sequence[str], values: Floats, found: Diagnostics, method: str, log_prior: Floats) -> Part:
        whole = {
            name: np.nan if (value := getattr(found, name)) is None else value for name in ("pareto_k", "evidence_gap")
        }
        checks = pd.DataFrame(
            {"ess": found.ess, "r_hat": found.r_hat, **whole, "sampler": method}, pd.Index(names, name="parameter")
        )
        return cls(dict(zip(names, np.moveaxis(values, -1, 0), strict=True)), checks, found.converged, log_prior)

    @classmethod
    def of(cls, block: Block, sample: Sample) -> Part:
        names, draws = list(block.priors), sample.draws
        log_prior = block.log_priors(draws).sum(axis=-1)
        part = cls.of_draws(names, block.to_parameters(draws), sample.diagnostics, sample.method, log_prior)
        if sample.diagnostics.reached_peak is None:
            by_trial = block.by_trial(draws.reshape(-1, len(names)))
            part = part._replace(log_likelihood=by_trial.reshape(*draws.shape[:2], -1))
        if sample.peaks:
            peaks = pd.DataFrame(block.to_parameters(np.array([peak.point[0] for peak in sample.peaks])), columns=names)
            depths = np.array([sample.peaks[0].height - peak.height for peak in sample.peaks])
            part = part._replace(peaks=peaks.assign(**{DEPTH: depths})[depths < _DEEPEST_PEAK])
        return part._replace(evaluations=sample.evaluations, log_evidence=sample.log_evidence)
