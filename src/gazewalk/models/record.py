"""A model as plain data, which a stored fit keeps, and whether two models are the same variant."""

from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import BaseModel

from gazewalk.errors import InputError, listing
from gazewalk.models.definition import Definition, Dynamics
from gazewalk.models.mechanisms import Mechanism, Switch
from gazewalk.models.parameters import Parameter


class MechanismRecord(BaseModel):
    name: str
    parameters: tuple[str, ...] = ()
    source: str = ""  # a user's file, kept for the reader. It is never run
    digest: str = ""  # of a user's code and values, which format 1 did not note

    @classmethod
    def of(cls, mechanism: Mechanism) -> Self:
        digest = mechanism.digest if mechanism.source else ""
        return cls(name=mechanism.name, parameters=tuple(mechanism.parameters), source=mechanism.source, digest=digest)

    def matches(self, other: MechanismRecord) -> bool:
        same_code = self.digest == other.digest if self.digest and other.digest else self.source == other.source
        return self.name == other.name and same_code


class ModelRecord(BaseModel):
    """A `Definition` without its code and without what it has learnt."""

    name: str
    parameters: dict[str, Parameter]
    dynamics: Dynamics | None
    saliency: Literal["given", "uniform", "center_bias"]
    factors: tuple[MechanismRecord, ...]
    timer: MechanismRecord | None
    family: str | None
    source: str
    summary: str
    constants: dict[str, float | int]
    counts_pretrial: bool
    copies_first_saccade: bool
    switches: dict[str, Switch]
    shared: tuple[str, ...]
    is_outside: bool = False

    @classmethod
    def of(cls, model: Definition) -> Self:
        coded: dict[str, Any] = {
            "factors": tuple(map(MechanismRecord.of, model.factors)),
            "timer": model.timer and MechanismRecord.of(model.timer.mechanism),
            "family": model.timer and model.timer.family.name,
        }
        return cls(**{name: getattr(model, name) for name in cls.model_fields.keys() - coded.keys()}, **coded)

    @property
    def free(self) -> list[str]:
        return [name for name, each in self.parameters.items() if each.prior]

    @property
    def mechanisms(self) -> tuple[MechanismRecord, ...]:
        return (*self.factors, self.timer) if self.timer else self.factors


def _role(parameter: Parameter) -> str:
    return "free" if parameter.prior else f"{parameter.default:g}{f' × {parameter.follows}' * bool(parameter.follows)}"


def _differences(fitted: ModelRecord, used: ModelRecord) -> Iterator[str]:
    """Priors may differ, and a value that the fit held fixed may fill a free parameter: no likelihood changes."""

    def choices(model: ModelRecord) -> dict[str, object]:
        return {
            "the mechanisms": ", ".join(sorted(each.name for each in model.mechanisms)) or None,
            "the map": model.saliency,
            **dict.fromkeys(vars(Dynamics())),
            **(vars(model.dynamics) if model.dynamics else {}),
            "the pre-trial time": "counted" if model.counts_pretrial else "not counted",
        }

    for (what, there), here in zip(choices(fitted).items(), choices(used).values(), strict=True):
        if there != here:
            yield f"{what}: {there or 'none'} in the fit, but {here or 'none'} here"
    for mechanism in used.mechanisms:
        namesakes = [each for each in fitted.mechanisms if each.name == mechanism.name]
        if namesakes and not any(map(mechanism.matches, namesakes)):
            yield f"'{mechanism.name}' has other code or values than in the fit"
    if fitted.family and used.family and fitted.family != used.family:
        yield f"durations: {fitted.family} in the fit, but {used.family} here"
    if one_sided := fitted.parameters.keys() ^ used.parameters.keys():
        yield f"only one of them has {listing(sorted(one_sided), most=4)}"
    for name in filter(fitted.parameters.__contains__, used.parameters):
        own, other = used.parameters[name], fitted.parameters[name]
        is_alike = not other.prior and (own.default, own.follows) == (other.default, other.follows)
        if not (other.follows is None if own.prior else is_alike):
            yield f"{name}: {_role(other)} in the fit, but {_role(own)} here"


def require_same_variant(fitted: ModelRecord, model: Definition) -> None:
    if found := list(_differences(fitted, ModelRecord.of(model))):
        raise InputError(
            f"The posterior is a fit of {fitted.name}, and this model, {model.name}, is another variant "
            f"({'; '.join(found[:3])}). Use the model that was fitted: posterior.model in Python, and in a command "
            "leave out --model."
        )
