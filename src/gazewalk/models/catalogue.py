"""The named models."""

import math
from dataclasses import replace
from typing import Any

from gazewalk.errors import InputError, choices
from gazewalk.models import plus
from gazewalk.models.definition import Dynamics
from gazewalk.models.mechanisms import Switch
from gazewalk.models.model import Model
from gazewalk.models.momentum import AMPLITUDE_AND_TURN, TURN
from gazewalk.models.parameters import NON_NEGATIVE, POSITIVE, Domain, Parameter, Prior, prior
from gazewalk.models.timers import TIMERS

# Limits that keep the kernel's float32 arithmetic in range.
_EXPONENT = Domain(0, 1000)
_WEIGHT = Domain(0, 1e6)

_SCENEWALK_PARAMETERS = {
    "omega_a": Parameter(10, "rate at which attention follows the eyes (1/s)", NON_NEGATIVE, prior(10, 12, 0, 100)),
    "sigma_a": Parameter(7, "width of the attention window (°)", POSITIVE, prior(7, 5, 0, 30)),
    "sigma_f": Parameter(4, "width of the inhibitory tag (°)", POSITIVE, prior(4, 4, 0, 30)),
    "gamma": Parameter(1, "exponent that makes target choice more deterministic", _EXPONENT, prior(1, 3, 0, 5)),
    "log10_zeta": Parameter(-2, "log₁₀ of the share of random targets", Domain(-300, 0), prior(-2, 2, -10, 0)),
    "eta": Parameter(0.5, "post-saccadic shift, as a share of the last saccade", prior=prior(0.5, 2, 0, 4)),
    "omega_f": Parameter(0.1, "rate at which tags build up and fade (1/s)", NON_NEGATIVE, follows="omega_a"),
    "omega_for": Parameter(0.1, "attention's rate around the previous fixation (1/s)", NON_NEGATIVE, follows="omega_a"),
    "lambda_a": Parameter(1, "exponent of attention", _EXPONENT, follows="gamma"),
    "c_f": Parameter(0.3, "strength of inhibition", _WEIGHT),
    "sigma_post": Parameter(2, "width of the post-saccadic window (°)", POSITIVE),
    "tau_pre": Parameter(0.05, "length of the pre-saccadic shift (s); 0 is off", NON_NEGATIVE),
    "tau_post": Parameter(0.1, "length of the post-saccadic shift (s); 0 is off", NON_NEGATIVE),
    "nu": Parameter(1, "reach of the facilitation of return (°); 0 is off", NON_NEGATIVE),
    "chi": Parameter(0.06, "steepness of the oculomotor cross", Domain(0, 1000, excludes_low=True)),
    "psi": Parameter(10**-0.6, "weight of the oculomotor cross; 0 is off", _WEIGHT),
    "omega_cb": Parameter(1.5, "rate at which the central start fades (1/s)", NON_NEGATIVE),
    "sigma_cb_x": Parameter(4, "width of the central start (°)", POSITIVE),
    "sigma_cb_y": Parameter(3, "height of the central start (°)", POSITIVE),
    "center_x": Parameter(0, "offset of the central start to the right (°)"),
    "center_y": Parameter(0, "offset of the central start downwards (°)"),
}

_SCENEWALK_2023 = Model(
    "scenewalk2023",
    _SCENEWALK_PARAMETERS,
    Dynamics(),
    source="Schwetlick et al. 2023",
    summary="attention and tagging, with shifts around saccades, return, a central start and a Gamma timer",
    switches={
        "pre_shift": Switch("attention moves to the target before the eyes", {"fixed": {"tau_pre": 0}}),
        "post_shift": Switch("attention runs on along the saccade after it", {"fixed": {"tau_post": 0, "eta": 0}}),
        "return": Switch("attention lingers at the previous fixation", {"fixed": {"nu": 0}}),
        "cross": Switch("the eyes favour their own row and column", {"fixed": {"psi": 0, "chi": 0.06}}),
        "central_start": Switch("attention starts at the centre", {"start": "zero"}),
        "inhibition": Switch("tagged places are subtracted from attention", {"fixed": {"c_f": 0}}),
    },
).with_timer(TIMERS["paper"])


def _derived(base: Model, name: str, source: str, summary: str, **settings: tuple[float, Prior | None]) -> Model:
    """A model with other defaults and priors. A published default may lie outside a prior of ours."""
    changed = {
        key: replace(base.parameters[key], default=value, prior=prior, follows=None)
        for key, (value, prior) in settings.items()
    }
    return replace(base, name=name, source=source, summary=summary, parameters={**base.parameters, **changed})


_CLASSIC = _SCENEWALK_2023.variant(off=("pre_shift", "post_shift", "return", "cross", "central_start"), timing="none")
_PRIORS = _SCENEWALK_2023.priors

_SCENEWALK_2015 = _derived(
    _CLASSIC.variant(noise="floor"),
    "scenewalk2015",
    "Engbert et al. 2015",
    "attention minus tagging, with a floor",
    omega_a=(10, _PRIORS["omega_a"]),
    omega_f=(0.01, prior(0.01, 2, 0, 20)),
    sigma_a=(4.88, _PRIORS["sigma_a"]),
    sigma_f=(2.2, _PRIORS["sigma_f"]),
    gamma=(0.3, prior(0.3, 1, 0, 5)),
    log10_zeta=(-1, prior(-1, 1, -5, 0)),
    lambda_a=(1, None),
    c_f=(1, None),
)
_SCENEWALK_2017 = _derived(
    _CLASSIC,
    "scenewalk2017",
    "Schütt et al. 2017",
    "attention minus tagging, each with its own rate, width and exponent",
    omega_a=(2.4e30, prior(30, 40, 0, 200)),
    omega_f=(1.97, prior(2, 4, 0, 50)),
    sigma_a=(5.9, _PRIORS["sigma_a"]),
    sigma_f=(4.5, _PRIORS["sigma_f"]),
    gamma=(44.78, prior(1, 20, 0, 100)),
    lambda_a=(0.8115, prior(1, 1, 0, 5)),
    c_f=(0.3637, prior(0.3, 0.5, 0, 2)),
    log10_zeta=(math.log10(0.0722), _PRIORS["log10_zeta"]),
)
_DIVISIVE = _derived(
    _SCENEWALK_2017.variant(inhibition="divisive"),
    "scenewalk2017_divisive",
    "Schütt et al. 2017",
    "attention divided by tagging",
    omega_a=(28, _SCENEWALK_2017.priors["omega_a"]),
    omega_f=(1.5, _SCENEWALK_2017.priors["omega_f"]),
    sigma_a=(4.2, _PRIORS["sigma_a"]),
    sigma_f=(9, _PRIORS["sigma_f"]),
    gamma=(5.5, prior(4, 5, 0, 30)),
    lambda_a=(1.2, _SCENEWALK_2017.priors["lambda_a"]),
    c_f=(0.6, prior(2, 5, 0, 50)),
    log10_zeta=(-1.5, _PRIORS["log10_zeta"]),
)
# The thesis fits the start map alone, and keeps the other parameters at their published values.
_STARTMAP = _derived(
    replace(
        _SCENEWALK_2017.variant(
            start="center", fixed={name: _SCENEWALK_2017.parameters[name].default for name in _SCENEWALK_2017.priors}
        ),
        counts_pretrial=True,
        switches={
            "central_start": Switch(
                "attention starts at the centre",
                {"start": "zero", "fixed": {"sigma_cb_x": 1, "sigma_cb_y": 1, "omega_cb": 0}},
            )
        },
    ),
    "startmap",
    "Rothkegel 2018",
    "scenewalk2017 with attention starting at the centre",
    sigma_cb_x=(3.5, prior(4, 4, 0, 30)),
    sigma_cb_y=(2.3, prior(3, 4, 0, 30)),
    omega_cb=(1.11, prior(1.5, 5, 0, 50)),
)
_SCENEWALK_2020 = _derived(
    _SCENEWALK_2023.variant(timing="none"),
    "scenewalk2020",
    "Schwetlick et al. 2020",
    "scenewalk2023 without timing, and with the oculomotor cross free",
    chi=(0.06, prior(0.06, 0.2, 0, 1)),
    psi=(10**-0.6, prior(0.25, 0.5, 0, 3)),
)
# SceneWalk with no memory and no inhibition.
_APERTURE = Model(
    "gaussian_aperture",
    {"sigma_a": replace(_SCENEWALK_PARAMETERS["sigma_a"], default=4.88)},
    Dynamics(start="zero"),
    source="Rothkegel 2018",
    summary="the saliency map under a Gaussian window at the fixation",
    constants={"omega_a": 1e100, "lambda_a": 1}
    | dict.fromkeys(("sigma_f", "sigma_post", "sigma_cb_x", "sigma_cb_y", "chi"), 1),
)

MODELS = {
    each.name: each
    for each in (
        Model("uniform", saliency="uniform", summary="every cell alike"),
        Model(
            "center_bias", saliency="center_bias", summary="the density of the training fixations on all other images"
        ),
        Model("density", summary="the saliency map alone"),
        _APERTURE,
        Model(
            "momentum",
            saliency="uniform",
            factors=(AMPLITUDE_AND_TURN,),
            copies_first_saccade=True,
            source="Rothkegel 2018",
            summary="the training data's amplitudes and turning angles, whatever the image",
        ),
        _SCENEWALK_2015,
        replace(
            _SCENEWALK_2015.variant(mechanisms=[TURN]),
            name="scenewalk2015_momentum",
            source="Rothkegel 2018",
            summary="scenewalk2015 times the training data's density of turning angles",
        ),
        _SCENEWALK_2017,
        _DIVISIVE,
        _STARTMAP,
        _SCENEWALK_2020,
        _SCENEWALK_2023,
        plus.extended(_SCENEWALK_2023),
    )
}


def model(name: str, **changes: Any) -> Model:
    """A named model, or a variant of it as in `model("scenewalk2023", fixed={"tau_pre": 0}, start="zero")`."""
    if name not in MODELS:
        raise InputError(f"There is no model '{name}'. {choices(name, MODELS)}")
    return MODELS[name].variant(**changes)
