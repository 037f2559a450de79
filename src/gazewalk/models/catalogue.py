"""The named models."""

from typing import Any

from gazewalk.errors import InputError, choices
from gazewalk.models.definition import Dynamics
from gazewalk.models.model import Model
from gazewalk.models.parameters import NON_NEGATIVE, POSITIVE, Domain, Parameter, prior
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

_SCENEWALK_2023 = Model("scenewalk2023", _SCENEWALK_PARAMETERS, Dynamics(), source="Schwetlick et al. 2023").with_timer(
    TIMERS["paper"]
)

MODELS = {
    each.name: each
    for each in (
        Model("uniform", saliency="uniform", source="every cell alike"),
        Model("density", source="the saliency map alone"),
        _SCENEWALK_2023,
    )
}


def model(name: str, **changes: Any) -> Model:
    """A named model, or a variant of it as in `model("scenewalk2023", fixed={"tau_pre": 0}, start="zero")`."""
    if name not in MODELS:
        raise InputError(f"There is no model '{name}'. {choices(name, MODELS)}")
    return MODELS[name].variant(**changes)
