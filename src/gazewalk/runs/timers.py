"""The further fits that ask whether saliency lengthens fixations: a constant timer against a centred one."""

import pandas as pd

from gazewalk.analysis.coupling import CENTERED, CONSTANT
from gazewalk.fitting.method import Method
from gazewalk.models import catalogue
from gazewalk.runs.cases import cases_of
from gazewalk.runs.fits import Fits
from gazewalk.runs.scoring import scores
from gazewalk.runs.stages import FitCases
from gazewalk.studyfile.study import Study


def fit_timers(study: Study, fit: FitCases) -> Fits | None:
    """Both timers' fits to each group's durations, if any of the study's models has a timer."""
    if not any(model.timer for model in study.models.values()):
        return None
    timed = study.data.per_trial(study.data.duration_scored)
    timers = {name: catalogue.model("density").variant(name, timing=name) for name in (CONSTANT, CENTERED)}
    cases = cases_of(study, timers, Method(seed=study.settings.fit.seed))
    fits = fit(study, [case for case in cases if timed[case.training_trials].any()], "Fitting timers alone")
    return fits if fits.posteriors else None


def timer_tables(fits: Fits | None) -> dict[str, pd.DataFrame]:
    if not fits:
        return {}
    failed = pd.DataFrame({"fit": list(map(str, fits.failures))}, dtype=object)
    return {"timer_parameters": fits.parameters, "timer_scores": scores(fits), "timer_failures": failed}
