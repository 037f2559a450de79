"""The result of one fit, and its stored form."""

import json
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

from gazewalk.arrays import Floats, Singles, fingerprint
from gazewalk.density.base import Densities
from gazewalk.density.storing import restored
from gazewalk.errors import InputError
from gazewalk.fitting.modes import count_modes
from gazewalk.inference.sensitivity import POWERS, power_weights, sensitivity
from gazewalk.models.likelihood import WINDOWS
from gazewalk.models.model import Model
from gazewalk.models.rebuilding import rebuilt, record_of_format_1
from gazewalk.models.record import ModelRecord
from gazewalk.output.archive import unarchived
from gazewalk.output.folder import digest, journal_of

FORMAT_VERSION = 2

_CHECKS = ["ess", "r_hat", "pareto_k", "evidence_gap"]
_NARROW_SHARE = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """Equally weighted draws of the free parameters. A point estimate is a single draw."""

    chains: Mapping[str, Floats]  # [chain, draw] for each parameter
    diagnostics: pd.DataFrame  # by parameter: ess, r_hat, pareto_k, evidence_gap and sampler
    converged: bool
    settings: Mapping[str, Any]
    learned: Mapping[str, Floats] = field(default_factory=dict)
    evaluations: int = 0  # of the exact likelihood
    log_evidence: float = np.nan
    archived_maps: bytes = b""  # the centre bias that the model learnt, if it has one
    log_likelihood: Singles | None = None  # [chain, draw, trial]
    log_prior: Floats | None = None  # [chain, draw]. With pooling, of the population and the shared parameters
    peaks: pd.DataFrame = field(default_factory=pd.DataFrame)  # those that the search found, in space and in time

    @cached_property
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

    def with_labels(self, labels: Mapping[str, str]) -> Posterior:
        """Noting which of a study's fits this is."""
        return replace(self, settings={**self.settings, "labels": dict(labels)})

    def summary(self, parameters: Sequence[str] | None = None) -> pd.DataFrame:
        """Summarise each parameter's draws.

        Parameters
        ----------
        parameters : list of str, optional
            The default is all.

        Returns
        -------
        pandas.DataFrame
            A row a parameter. `estimate` is the centre of the 50% highest-density interval. Where `modes` is above 1,
            no single number describes the draws. `under_a_cell` marks a window that may be narrower than the grid's
            cells, so that its width depends on the grid.
        """
        draws = self.draws[list(parameters or self.chains)]
        table = pd.DataFrame({"mean": draws.mean(), "sd": draws.std()})
        table[["q05", "q50", "q95"]] = draws.quantile([0.05, 0.5, 0.95]).T.to_numpy()
        table["estimate"] = [np.mean(densest_half(self.chains[name])) for name in draws]
        table = table.join(self.diagnostics[["ess", "r_hat"]]).assign(converged=self.converged)
        table = table.join(self.diagnostics["pareto_k"])
        table["modes"] = [count_modes(self._on_normal_scale(name, self.chains[name])) for name in draws]
        is_narrow = (draws < self.settings.get("cell_deg", 0)).mean() >= _NARROW_SHARE
        return table.assign(under_a_cell=is_narrow & table.index.isin(WINDOWS)).rename_axis("parameter").reset_index()

    def prior_sensitivity(self, parameters: Sequence[str] | None = None) -> pd.DataFrame:
        """Show how much each parameter rests on the priors, by reweighting the draws (Kallioinen et al. 2024).

        Parameters
        ----------
        parameters : list of str, optional
            The default is all.

        Returns
        -------
        pandas.DataFrame
            A row a parameter. A sensitivity from 0.05 on is notable. `mean_weaker` and `mean_stronger` are the
            posterior means with the priors raised to the powers 0.8 and 1.25.
        """
        if self.log_prior is None or self.log_prior.size == 1:
            raise InputError("This needs draws from gazewalk 0.2 or later. Fit again with the default sampler.")
        draws = self.draws[list(parameters or self.chains)]
        chains = np.array([self.chains[name] for name in draws])
        table = pd.DataFrame({"mean": draws.mean(), "sd": draws.std()})
        table["prior_sensitivity"] = sensitivity(chains, self.log_prior)
        by_trial = self.log_likelihood
        table["likelihood_sensitivity"] = np.nan if by_trial is None else sensitivity(chains, by_trial.sum(2, float))
        for name, power in POWERS.items():
            table[f"mean_{name}"] = power_weights(self.log_prior, power) @ draws
        return table.assign(converged=self.converged).rename_axis("parameter").reset_index()

    def _on_normal_scale(self, name: str, values: Floats) -> Floats:
        """Where a parameter's prior is standard normal, and its bounds pile no draws up."""
        parameter = self.record.parameters.get(name)
        return parameter.prior.to_normal(values) if parameter and parameter.prior else values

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
        if self.log_likelihood is not None:
            groups["log_likelihood"] = xr.Dataset(
                {"scanpath": (("chain", "draw", "trial"), self.log_likelihood)}, posterior.coords
            ).assign_coords(trial=np.arange(self.log_likelihood.shape[2]))
        if self.log_prior is not None:
            groups["log_prior"] = xr.Dataset({"parameters": (("chain", "draw"), self.log_prior)}, posterior.coords)
        if len(self.peaks):
            groups["peaks"] = xr.Dataset(
                {"value": (("peak", "column"), self.peaks.to_numpy())}, {"column": self.peaks.columns.to_numpy(object)}
            )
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
        arrays += [np.ravel(each) for each in (self.log_likelihood, self.log_prior, self.peaks) if each is not None]
        checks = self.diagnostics.reindex(columns=_CHECKS).to_numpy(float).tolist()
        numbers = [float(self.converged), float(self.evaluations), float(self.log_evidence)]
        return fingerprint(*arrays, checks, numbers, self.settings, digest(self.archived_maps))

    def to_netcdf(self) -> bytes:
        return bytes(self.to_datatree().to_netcdf(engine="netcdf4"))


def densest_half(values: Floats) -> Floats:
    """The ends of the 50% highest-density interval."""
    return array_stats.hdi(values.ravel(), 0.5) if values.size > 1 else np.repeat(values.ravel(), 2)


def _read(tree: xr.DataTree) -> Posterior:
    diagnostics = tree["diagnostics"].dataset.to_dataframe().reindex(columns=[*_CHECKS, "sampler"])
    return Posterior(
        {name: tree["posterior"][name].to_numpy() for name in diagnostics.index},
        diagnostics,
        bool(tree.attrs["converged"]),
        json.loads(tree.attrs["settings"]),
        {str(name): values.to_numpy() for name, values in tree["constant_data"].data_vars.items()},
        int(tree.attrs["evaluations"]),
        float(tree.attrs["log_evidence"]),
        tree["learned_maps/archive"].to_numpy().tobytes() if "learned_maps" in tree else b"",
        tree["log_likelihood/scanpath"].to_numpy() if "log_likelihood" in tree else None,
        tree["log_prior/parameters"].to_numpy() if "log_prior" in tree else None,
        tree["peaks"].dataset["value"].to_pandas().rename_axis(None).rename_axis(columns=None)
        if "peaks" in tree
        else pd.DataFrame(),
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
        with xr.open_datatree(path.read_bytes(), engine="netcdf4") as tree:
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
