"""Fit the default dynamics of `gazewalk predict`: scenewalk_plus on each shipped saliency, for OSIE's observers.

gazewalk fetch osie --stimuli
python recipes/fit_dynamics.py osie/study.toml src/gazewalk/models/osie_observers.json
"""

import json
import sys
from pathlib import Path

import numpy as np

import gazewalk as gw
from gazewalk.data.public.osie import TRAINING_IMAGES
from gazewalk.runs.cases import cases_of
from gazewalk.runs.execution import fit_cases
from gazewalk.runs.stages import fit_separately
from gazewalk.studyfile.settings import StudySettings

IMAGES = TRAINING_IMAGES[::6]  # 11,000 fixations, which pin down the shared parameters
FIT = {"models": ["scenewalk_plus"], "sampler": "map", "test_fraction": 0.0, "grid": 64}
SOURCES = {"learned": "learned", "graph": "image"}


def rounded(values):
    return [float(f"{each:.4g}") for each in values]


def observers_on(osie, source):
    changes = {"fit": FIT, "densities": {"maps": {"source": source, "calibrate": False}}}
    settings = StudySettings.checked(osie.settings.model_dump(exclude_unset=True) | changes, "the recipe")
    study = gw.Study(osie.path, settings, osie.data.recorded.select(image=IMAGES))
    fits = fit_separately(study, cases_of(study), fit_cases)
    own = [posterior for case, posterior in fits.posteriors.items() if not case.is_shared]
    if fits.failures or not all(each.converged for each in own):
        sys.exit(f"The fit on {source} did not reach its peak. {fits.failures}")
    values = {name: rounded(each.chains[name].mean() for each in own) for name in own[0].chains}
    return {
        "learned": {name: rounded(table) for name, table in own[0].learned.items()},
        "parameters": {name: each[:1] if np.ptp(each) == 0 else each for name, each in values.items()},
    }


def main():
    osie, found = gw.load_study(sys.argv[1]), {}
    for method, source in SOURCES.items():
        found[method] = observers_on(osie, source)
        Path(sys.argv[2]).write_text(json.dumps(found) + "\n", "utf-8")


if __name__ == "__main__":
    main()
