"""`scenewalk_plus` as fitted to the observers of OSIE (Xu et al. 2014), by recipes/fit_dynamics.py."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from gazewalk.models import catalogue
from gazewalk.models.model import Model


def osie_observers(saliency: str) -> tuple[Model, pd.DataFrame]:
    """The model as fitted on the "learned" or the "graph" saliency, and a row of parameters for each observer."""
    fitted = json.loads(Path(__file__).with_suffix(".json").read_text("utf-8"))[saliency]
    model = catalogue.model("scenewalk_plus").with_learned(
        {name: np.array(each) for name, each in fitted["learned"].items()}
    )
    return model, pd.DataFrame(model.values(fitted["parameters"]))[list(fitted["parameters"])]
