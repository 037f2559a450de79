"""The model that a stored record describes. No stored code is run, so anyone's results are safe to open."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

from gazewalk.errors import InputError
from gazewalk.models import custom
from gazewalk.models.catalogue import MODELS
from gazewalk.models.definition import Dynamics
from gazewalk.models.families import FAMILIES
from gazewalk.models.mechanisms import Mechanism, Timer, mechanism_of
from gazewalk.models.model import Model
from gazewalk.models.outside import OutsideModel
from gazewalk.models.parameters import Parameter, Prior
from gazewalk.models.record import MechanismRecord, ModelRecord
from gazewalk.models.timers import TIMERS

_BUILT_IN: dict[str, Mechanism | Timer] = {
    **{factor.name: factor for model in MODELS.values() for factor in model.factors},
    **{timer.mechanism.name: timer for timer in (*TIMERS.values(), *(each.timer for each in MODELS.values())) if timer},
}


@dataclass(frozen=True)
class _Unavailable(Mechanism):
    """Stands for a user's mechanism that this program has not declared. It can be described, but not run."""

    recorded_digest: str = ""

    @cached_property
    def digest(self) -> str:
        return self.recorded_digest

    def compiled(self, *, is_timer: bool) -> NoReturn:
        raise InputError(
            f"This fit needs your mechanism '{self.name}' as it was then, and gazewalk never runs code that is stored "
            "in results. Load the study that names it first (with predict, add --study STUDY), or import it. If you "
            "have changed it since, fit again."
        )


def _known(record: MechanismRecord) -> list[Mechanism | Timer]:
    """The distinct factors or timers that a record may stand for."""
    if not record.source:
        return [_BUILT_IN[record.name]]
    namesakes = (part for part in custom.declared() if mechanism_of(part).name == record.name)
    matching = (part for part in namesakes if record.matches(MechanismRecord.of(mechanism_of(part))))
    return list({mechanism_of(part).digest: part for part in matching}.values())


def _mechanism(record: MechanismRecord, parameters: Mapping[str, Parameter]) -> Mechanism:
    if len(known := _known(record)) == 1:
        return mechanism_of(known[0])
    own = {name: parameters[name] for name in record.parameters}
    return _Unavailable(record.name, lambda *_: None, own, source=record.source, recorded_digest=record.digest)


def rebuilt(record: ModelRecord) -> Model:
    fields = {name: value for name, value in record if name != "family"}
    fields["factors"] = tuple(_mechanism(each, record.parameters) for each in record.factors)
    if record.timer and record.family:
        fields["timer"] = Timer(_mechanism(record.timer, record.parameters), FAMILIES[record.family])
    return (OutsideModel if record.is_outside else Model)(**fields)


def _likeness(model: Model, settings: Mapping[str, Any]) -> tuple[bool, int]:
    own = model.settings()
    agreeing = [own[key] == settings[key] for key in own if key != "parameters"]
    parameters = own["parameters"].keys() | settings["parameters"].keys()
    agreeing += [own["parameters"].get(name) == settings["parameters"].get(name) for name in parameters]
    return own["constants"] == settings["constants"], -agreeing.count(False)


def record_of_format_1(settings: Mapping[str, Any]) -> ModelRecord:
    """Format 1 kept `Definition.settings` alone. The rest comes from the named model that is most like them."""
    base = max(MODELS.values(), key=lambda model: (model.name == settings["model"], _likeness(model, settings)))
    templates, factors, timer, family = dict(base.parameters), [], None, None
    for name, source in settings["mechanisms"]:
        record = MechanismRecord(name=name, source=source)
        part = next(iter(known := _known(record)), None)
        templates |= part.parameters if part else {}
        record = MechanismRecord.of(mechanism_of(known[0])) if len(known) == 1 else record
        if isinstance(part, Timer):
            timer, family = record, part.family.name
        else:
            factors.append(record)

    parameters = {}
    for name, stored in settings["parameters"].items():
        template = templates.get(name, Parameter(0))
        if isinstance(stored, list):
            parameters[name] = replace(template, default=stored[0], follows=stored[1], prior=None)
        else:
            parameters[name] = template if template.prior == Prior(**stored) else template.freed(name, stored)
    changes = {
        "name": settings["model"],
        "parameters": parameters,
        "dynamics": settings["dynamics"] and Dynamics(**settings["dynamics"]),
        "saliency": settings["saliency"],
        "factors": tuple(factors),
        "timer": timer,
        "family": family,
    }
    return ModelRecord.of(base).model_copy(update=changes)
