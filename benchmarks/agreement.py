"""The default sampler against long DREAM(ZS) runs, on real posteriors that are skewed or have two modes.

python benchmarks/agreement.py POTSDAM_STUDY
"""

import argparse

import numpy as np
import pandas as pd

import gazewalk as gw
from gazewalk.fitting.blocks import blocks
from gazewalk.inference.dream import dream_sampler
from gazewalk.models.likelihood import Likelihood


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study")
    parser.add_argument("--evaluations", type=int, default=50_000, help="the least for each DREAM(ZS) run")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    study, model = gw.load_study(options.study), gw.model("scenewalk2023")
    for subject in ("1", "14", "22"):
        data = study.data.select(subject=subject).take(np.arange(11))
        default, long = gw.fit(model, data, study.densities(), seed=1, jobs=options.jobs).draws, {}
        for block in blocks(Likelihood.of(model, data, study.densities(), options.jobs)).values():
            sample = dream_sampler(
                block.target(), np.random.default_rng(1), 2 * options.evaluations, least=options.evaluations
            )
            long |= dict(
                zip(block.priors, block.to_parameters(sample.draws).T.reshape(len(block.priors), -1), strict=True)
            )
            print(f"observer {subject}: {sample.evaluations} evaluations, converged {sample.diagnostics.converged}")
        long = pd.DataFrame(long)
        apart = pd.DataFrame({"mean": default.mean() - long.mean(), "sd": default.std() - long.std()}).div(
            long.std(), axis=0
        )
        print(f"differences in SDs:\n{apart.T.round(2).to_string()}\n", flush=True)


if __name__ == "__main__":
    main()
