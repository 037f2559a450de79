"""The further fits that ask whether saliency lengthens fixations: a constant timer against a centred one."""

import pandas as pd

from gazewalk.analysis.coupling import CENTERED, CONSTANT
from gazewalk.fitting.method import Method
from gazewalk.models import catalogue
from gazewalk.runs.cases import cases_of
from gazewalk.runs.scoring import scores
from gazewalk.runs.stages import FitCases
from gazewalk.studyfile.study import Study


def timer_tables(study: Study, fit: FitCases) -> dict[str, pd.DataFrame]:
    """The tables of both timers' fits to each group's durations, if any of the study's models has a timer."""
    if not any(model.timer for model in study.models.values()):
        return {}
    timed = study.data.per_trial(study.data.duration_scored)
    timers = {name: catalogue.model("density").variant(name, timing=name) for name in (CONSTANT, CENTERED)}
    cases = cases_of(study, timers, Method(seed=study.settings.fit.seed))
    fits = fit([case for case in cases if timed[case.training_trials].any()], "Fitting timers alone")
    if not fits.posteriors:
        return {}
    failed = pd.DataFrame({"fit": list(map(str, fits.failures))}, dtype=object)
    return {"timer_parameters": fits.parameters, "timer_scores": scores(fits), "timer_failures": failed}
