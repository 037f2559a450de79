"""The result of one fit, and its stored form."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats

from gazewalk.arrays import Floats
from gazewalk.errors import InputError

FORMAT_VERSION = 1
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
        tree = xr.DataTree.from_dict({"posterior": posterior, "diagnostics": checks, "constant_data": learned})
        tree.attrs = {
            "format_version": FORMAT_VERSION,
            "gazewalk_version": version("gazewalk"),
            "settings": json.dumps(self.settings),
            "converged": int(self.converged),
            "evaluations": self.evaluations,
            "log_evidence": self.log_evidence,
        }
        return tree

    def to_netcdf(self) -> bytes:
        return bytes(self.to_datatree().to_netcdf(engine=_ENGINE))


def densest_half(values: Floats) -> Floats:
    """The ends of the 50% highest-density interval."""
    return array_stats.hdi(values.ravel(), 0.5) if values.size > 1 else np.repeat(values.ravel(), 2)


class NewerFormatError(InputError):
    """A stored fit that only a later gazewalk can open."""


def load_posterior(path: str | PathLike[str]) -> Posterior:
    """Open a file from a run's `posteriors` folder."""
    try:
        with xr.open_datatree(path, engine=_ENGINE) as tree:
            if tree.attrs["format_version"] > FORMAT_VERSION:
                raise NewerFormatError(
                    f"{path} was written by gazewalk {tree.attrs['gazewalk_version']}. Upgrade to open it."
                )
            diagnostics = tree["diagnostics"].dataset.to_dataframe()[[*_CHECKS, "sampler"]]
            return Posterior(
                {name: tree["posterior"][name].to_numpy() for name in diagnostics.index},
                diagnostics,
                bool(tree.attrs["converged"]),
                json.loads(tree.attrs["settings"]),
                {str(name): values.to_numpy() for name, values in tree["constant_data"].data_vars.items()},
                int(tree.attrs["evaluations"]),
                float(tree.attrs["log_evidence"]),
            )
    except (OSError, KeyError, RuntimeError) as error:
        raise InputError(f"{path} is not a whole gazewalk posterior ({error}).") from None
