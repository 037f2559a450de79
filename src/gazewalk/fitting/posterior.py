"""The result of one fit, and its stored form."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats

from gazewalk.arrays import Floats, fingerprint
from gazewalk.density.base import Densities
from gazewalk.density.storing import restored
from gazewalk.errors import InputError
from gazewalk.models.model import Model
from gazewalk.models.rebuilding import rebuilt, record_of_format_1
from gazewalk.models.record import ModelRecord
from gazewalk.output.archive import unarchived
from gazewalk.output.folder import digest, journal_of

FORMAT_VERSION = 2
_ENGINE: Any = "h5netcdf" if sys.version_info < (3, 15) else "netcdf4"  # as in pyproject.toml; both write netCDF-4
_CHECKS = ["ess", "r_hat", "pareto_k"]


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """Equally weighted draws of the free parameters. A point estimate is a single draw."""

    chains: Mapping[str, Floats]  # [chain, draw] for each parameter
    diagnostics: pd.DataFrame  # by parameter: ess, r_hat, pareto_k and sampler
    converged: bool
    settings: Mapping[str, Any]
    learned: Mapping[str, Floats] = field(default_factory=dict)
    evaluations: int = 0  # of the exact likelihood
    log_evidence: float = np.nan
    archived_maps: bytes = b""  # the centre bias that the model learnt, if it has one

    @property
    def record(self) -> ModelRecord:
        if "definition" in self.settings:
            return ModelRecord.model_validate(self.settings["definition"])
        return record_of_format_1(self.settings)

    @cached_property
    def learned_maps(self) -> Densities | None:
        return restored(unarchived(self.archived_maps)) if self.archived_maps else None

    @property
    def model(self) -> Model:
        """The model as it was fitted: its variant, its fixed values, and what it learnt from the training data."""
        return replace(rebuilt(self.record), learned=self.learned, learned_maps=self.learned_maps)

    @property
    def draws(self) -> pd.DataFrame:
        return pd.DataFrame({name: values.ravel() for name, values in self.chains.items()})

    @property
    def fixed(self) -> dict[str, float]:
        """The values of the parameters that were not fitted and follow no other."""
        return {
            name: each[0]
            for name, each in self.settings["parameters"].items()
            if isinstance(each, list) and not each[1]
        }

    def with_labels(self, labels: Mapping[str, str]) -> "Posterior":
        """Noting which of a study's fits this is."""
        return replace(self, settings={**self.settings, "labels": dict(labels)})

    def summary(self, parameters: Sequence[str] | None = None) -> pd.DataFrame:
        """A row a parameter. `estimate` is the centre of the 50% highest-density interval."""
        draws = self.draws[list(parameters or self.chains)]
        table = pd.DataFrame({"mean": draws.mean(), "sd": draws.std()})
        table[["q05", "q50", "q95"]] = draws.quantile([0.05, 0.5, 0.95]).T.to_numpy()
        table["estimate"] = [np.mean(densest_half(self.chains[name])) for name in draws]
        table = table.join(self.diagnostics[["ess", "r_hat"]]).assign(converged=self.converged)
        return table.join(self.diagnostics["pareto_k"]).rename_axis("parameter").reset_index()

    def _title(self) -> str:
        return f"Posterior of {self.settings['model']}: {'converged' if self.converged else 'NOT CONVERGED'}"

    def __repr__(self) -> str:
        return f"{self._title()}\n{self.summary().to_string(index=False, float_format='{:.4g}'.format)}"

    def _repr_html_(self) -> str:
        table = self.summary().rename_axis(columns=self._title())
        return str(table.to_html(float_format="{:.4g}".format))

    def to_datatree(self) -> xr.DataTree:
        """The layout that ArviZ expects. docs/results.md describes it."""
        chains, draws = next(iter(self.chains.values())).shape
        posterior = xr.Dataset(
            {name: (("chain", "draw"), values) for name, values in self.chains.items()},
            coords={"chain": np.arange(chains), "draw": np.arange(draws)},
        )
        checks = xr.Dataset(
            {
                name: ("parameter", self.diagnostics[name].to_numpy(object if name == "sampler" else float))
                for name in self.diagnostics
            },
            coords={"parameter": self.diagnostics.index.to_numpy(object)},
        )
        learned = xr.Dataset({name: (f"{name}_entry", np.ravel(values)) for name, values in self.learned.items()})
        groups = {"posterior": posterior, "diagnostics": checks, "constant_data": learned}
        if self.archived_maps:
            groups["learned_maps"] = xr.Dataset({"archive": ("byte", np.frombuffer(self.archived_maps, np.uint8))})
        tree = xr.DataTree.from_dict(groups)
        tree.attrs = {
            "format_version": FORMAT_VERSION,
            "gazewalk_version": version("gazewalk"),
            "settings": json.dumps(self.settings),
            "converged": int(self.converged),
            "evaluations": self.evaluations,
            "log_evidence": self.log_evidence,
            "checksum": self._checksum(),
        }
        return tree

    def _checksum(self) -> str:
        arrays = [
            np.ravel(group[name]).astype(float) for group in (self.chains, self.learned) for name in sorted(group)
        ]
        checks = self.diagnostics[_CHECKS].to_numpy(float).tolist()
        numbers = [float(self.converged), float(self.evaluations), float(self.log_evidence)]
        return fingerprint(*arrays, checks, numbers, self.settings, digest(self.archived_maps))

    def to_netcdf(self) -> bytes:
        return bytes(self.to_datatree().to_netcdf(engine=_ENGINE))


def densest_half(values: Floats) -> Floats:
    """The ends of the 50% highest-density interval."""
    return array_stats.hdi(values.ravel(), 0.5) if values.size > 1 else np.repeat(values.ravel(), 2)


def _read(tree: xr.DataTree) -> Posterior:
    diagnostics = tree["diagnostics"].dataset.to_dataframe()[[*_CHECKS, "sampler"]]
    return Posterior(
        {name: tree["posterior"][name].to_numpy() for name in diagnostics.index},
        diagnostics,
        bool(tree.attrs["converged"]),
        json.loads(tree.attrs["settings"]),
        {str(name): values.to_numpy() for name, values in tree["constant_data"].data_vars.items()},
        int(tree.attrs["evaluations"]),
        float(tree.attrs["log_evidence"]),
        tree["learned_maps/archive"].to_numpy().tobytes() if "learned_maps" in tree else b"",
    )


def _is_as_noted(path: Path) -> bool:
    """Format 1 has no checksum, but the journal of the results folder around it has."""
    noted = journal_of(path.absolute().parent.parent).get(f"{path.absolute().parent.name}/{path.name}")
    return not noted or digest(path.read_bytes()) in noted


def load_posterior(path: str | PathLike[str]) -> Posterior:
    """Open one stored fit.

    Parameters
    ----------
    path : path
        A file from a run's `posteriors` folder. To find a fit by its observer or condition, use `load_results`.

    Returns
    -------
    Posterior
        The draws, their diagnostics, and in `model` the variant that was fitted.

    Raises
    ------
    InputError
        If the file is missing, has changed since it was written, or needs a later version of gazewalk.
    """
    path = Path(path)
    if not path.is_file():
        advice = " It is a folder, which gw.load_results opens." if path.is_dir() else ""
        raise InputError(f"There is no stored fit at {path}.{advice}")
    try:
        with xr.open_datatree(path, engine=_ENGINE) as tree:
            attributes = dict(tree.attrs)
            posterior = _read(tree) if attributes["format_version"] <= FORMAT_VERSION else None
    except Exception as error:  # damage surfaces as almost any error, depending on where it lies
        raise InputError(f"{path} is not a whole gazewalk posterior ({error}).") from None
    if posterior is None:
        raise InputError(f"{path} was written by gazewalk {attributes.get('gazewalk_version')}. Upgrade to open it.")
    is_format_1 = attributes["format_version"] == 1
    if not (_is_as_noted(path) if is_format_1 else attributes.get("checksum") == posterior._checksum()):
        raise InputError(f"{path} has changed since it was written. Run the study again, which makes this fit anew.")
    return posterior
