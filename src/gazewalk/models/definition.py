"""What a model is made of: a table of settings for the one kernel."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from gazewalk.arrays import Floats, fingerprint
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.base import Densities, uniform_densities
from gazewalk.density.center_bias import center_bias
from gazewalk.errors import InputError, choices
from gazewalk.models import gpu
from gazewalk.models.kernel.named import Reads
from gazewalk.models.mechanisms import Mechanism, Switch, Timer
from gazewalk.models.parameters import Parameter, Prior, require_known
from gazewalk.models.timers import TIMERS

NOISE = "log10_zeta"
DEVICES = ("cpu", "cuda")
_OPTIONS = {"start": ("center", "zero"), "inhibition": ("subtractive", "divisive"), "noise": ("mixture", "floor")}


@dataclass(frozen=True)
class Dynamics:
    """The choices in SceneWalk that are not numbers."""

    start: str = "center"
    inhibition: str = "subtractive"
    noise: str = "mixture"


@dataclass(frozen=True, eq=False)
class Definition:
    name: str
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    dynamics: Dynamics | None = None  # without, the target map starts from the saliency map itself
    saliency: Literal["given", "uniform", "center_bias"] = "given"
    factors: tuple[Mechanism, ...] = ()
    timer: Timer | None = None
    learned: Mapping[str, Floats] = field(default_factory=dict)
    source: str = ""
    summary: str = ""
    constants: Mapping[str, float] = field(default_factory=dict)  # kernel settings that are not its parameters
    counts_pretrial: bool = False  # the first duration starts at image onset, before the eyes may move
    copies_first_saccade: bool = False  # in simulations
    learned_maps: Densities | None = None
    switches: Mapping[str, Switch] = field(default_factory=dict)
    shared: tuple[str, ...] = ()  # in a study, these have one value for all of its fits
    is_outside: bool = False  # someone else's code makes its maps, and not the kernel
    device: str = "cpu"  # where its likelihood is worked out. That is no part of its identity

    def __repr__(self) -> str:
        return f"<Model {self.name}: free parameters {', '.join(self.priors) or 'none'}>"

    @property
    def priors(self) -> dict[str, Prior]:
        """The free parameters."""
        return {name: parameter.prior for name, parameter in self.parameters.items() if parameter.prior}

    @property
    def free_and_shared(self) -> list[str]:
        return [name for name in self.priors if name in self.shared]

    @property
    def mechanisms(self) -> tuple[Mechanism, ...]:
        return (*self.factors, self.timer.mechanism) if self.timer else self.factors

    @property
    def reads(self) -> list[tuple[Mechanism, Reads]]:
        """The columns and further maps that users' mechanisms name. This compiles them."""
        mechanisms = [(each, k == len(self.factors)) for k, each in enumerate(self.mechanisms) if each.source]
        return [(each, each.compiled(is_timer=is_timer).reads) for each, is_timer in mechanisms]

    @property
    def timer_parameters(self) -> list[str]:
        """These never touch the maps."""
        return list(self.timer.parameters) if self.timer else []

    @property
    def needs_training(self) -> bool:
        """Whether it has yet to learn something from observed fixations."""
        is_untrained = any(each.learn and each.name not in self.learned for each in self.mechanisms)
        return is_untrained or (self.saliency == "center_bias" and not self.learned_maps)

    @property
    def mixes_noise(self) -> bool:
        """Whether ζ enters only after the maps."""
        return NOISE in self.parameters and not (self.dynamics and self.dynamics.noise == "floor")

    def saliency_maps(self, maps: Densities) -> Densities:
        """The maps that this model looks at."""
        return uniform_densities(maps.cells) if self.saliency == "uniform" else self.learned_maps or maps

    def prepare(self, training: Scanpaths, maps: Densities) -> Self:
        """This model, with whatever it learns by counting taken from the training data."""
        return replace(self, learned={}, learned_maps=None).completed_on(training, maps)

    def completed_on(self, training: Scanpaths, maps: Densities) -> Self:
        """Like `prepare`, but keeping what is already learnt."""
        if self.saliency == "center_bias" and not self.learned_maps:
            return replace(self, learned_maps=center_bias(training, maps.cells)).completed_on(training, maps)
        missing = {each.name: each.learn for each in self.mechanisms if each.learn and each.name not in self.learned}
        return self.with_learned({name: learn(training, self.saliency_maps(maps)) for name, learn in missing.items()})

    def on(self, device: str | None) -> Self:
        """This model, scored and fitted on the "cpu" or on a "cuda" GPU. None leaves it where it is."""
        if device is not None and device not in DEVICES:
            raise InputError(f"There is no device '{device}'. {choices(str(device), DEVICES)}")
        if device == "cuda":
            gpu.launching()
        return replace(self, device=device) if device else self

    def with_learned(self, learned: Mapping[str, Floats]) -> Self:
        return replace(self, learned={**self.learned, **learned})

    def variant(
        self,
        name: str | None = None,
        *,
        fixed: Mapping[str, float] | None = None,
        priors: Mapping[str, Prior | Mapping[str, float]] | None = None,
        timing: str | Timer | None = None,
        mechanisms: Sequence[Mechanism] = (),
        off: Sequence[str] = (),
        shared: Sequence[str] | None = None,
        **options: str | None,
    ) -> Self:
        """This model with parameters fixed, freed or shared, with parts added or turned off, or with other choices.

        Those are `timing`, `start`, `inhibition` and `noise`.
        """
        model = replace(self, name=name or self.name)
        for mechanism in mechanisms:
            model = model._with_factor(mechanism)
        for switch in off:
            model = model._without(switch)
        if isinstance(timing, Timer):
            model = model.with_timer(timing)
        elif timing is not None:
            if timing not in TIMERS:
                raise InputError(f"There is no timing '{timing}'. {choices(timing, TIMERS)}")
            model = model.with_timer(TIMERS[timing])
        for option, value in options.items():
            if value is not None:
                model = model._with_option(option, value)

        fixed, priors, parameters = fixed or {}, priors or {}, dict(model.parameters)
        require_known({**fixed, **priors, **dict.fromkeys(shared or ())}, parameters, model.name)
        for both in set(fixed) & set(priors):
            raise InputError(f"The model {model.name} both fixes {both} and gives it a prior. Remove one.")
        parameters |= {key: parameters[key].fixed_at(key, value) for key, value in fixed.items()}
        parameters |= {key: parameters[key].freed(key, prior) for key, prior in priors.items()}
        return replace(model, parameters=parameters, shared=model.shared if shared is None else tuple(shared))

    def _with_parameters(self, added: Mapping[str, Parameter]) -> Self:
        for name in added.keys() & self.parameters.keys():
            raise InputError(f"The model {self.name} already has a parameter '{name}'. Give the new one another name.")
        return replace(self, parameters={**self.parameters, **added})

    def _with_factor(self, mechanism: Mechanism) -> Self:
        if not isinstance(mechanism, Mechanism):
            raise InputError("mechanisms takes functions marked with @gw.factor. Give a timer as timing.")
        switches = {**self.switches, mechanism.name: Switch((mechanism.function.__doc__ or "").strip(), {})}
        return replace(
            self._with_parameters(mechanism.parameters), factors=(*self.factors, mechanism), switches=switches
        )

    def _without(self, switch: str) -> Self:
        if switch not in self.switches:
            raise InputError(
                f"The model {self.name} has no mechanism '{switch}' to turn off. {choices(switch, self.switches)}"
            )
        gone = [name for each in self.factors if each.name == switch for name in each.parameters]
        return replace(
            self,
            factors=tuple(each for each in self.factors if each.name != switch),
            parameters={name: each for name, each in self.parameters.items() if name not in gone},
            switches={name: each for name, each in self.switches.items() if name != switch},
        ).variant(**self.switches[switch].off)

    def with_timer(self, timer: Timer | None) -> Self:
        kept = {name: parameter for name, parameter in self.parameters.items() if name not in self.timer_parameters}
        return replace(self, timer=timer, parameters=kept)._with_parameters(timer.parameters if timer else {})

    def _with_option(self, option: str, value: str) -> Self:
        if option not in _OPTIONS:
            raise InputError(
                f"A model has no setting '{option}'. "
                f"{choices(option, ['fixed', 'priors', 'shared', 'mechanisms', 'off', 'timing', *_OPTIONS])}"
            )
        if value not in _OPTIONS[option]:
            raise InputError(f"There is no {option} '{value}'. {choices(value, _OPTIONS[option])}")
        if self.dynamics is None or self.constants:
            raise InputError(f"The model {self.name} has no attention or tagging, so it takes no {option}. Remove it.")
        return replace(self, dynamics=replace(self.dynamics, **{option: value}))

    def settings(self) -> dict[str, Any]:
        """What the user chose, in a form that JSON holds."""
        return {
            "parameters": {
                name: each.prior.model_dump() if each.prior else [each.default, each.follows]
                for name, each in self.parameters.items()
            },
            "dynamics": self.dynamics and vars(self.dynamics),
            "saliency": self.saliency,
            "constants": dict(self.constants),
            "mechanisms": [[mechanism.name, mechanism.source] for mechanism in self.mechanisms],
        }

    @property
    def identity(self) -> str:
        """Changes with the settings, and with any code or constant of the mechanisms."""
        family = self.timer and [self.timer.family.name, self.timer.family.digest]
        code = [mechanism.identity for mechanism in self.mechanisms]
        return fingerprint(self.settings(), code, family, self.counts_pretrial)
