import threading
import warnings
from importlib import import_module
from typing import Any, Literal

import attrs
import numpy as np

from clinfw import Calibrator, Outcome, within
from clinfw.stats.arrays import Array
from clinfw.stats.folds import round_weights

CLASSES = {
    "bbq": ("binning", "BBQ"),
    "enir": ("binning", "ENIR"),
    "histogram_binning": ("binning", "HistogramBinning"),
    "isotonic": ("binning", "IsotonicRegression"),
    "beta": ("scaling", "BetaCalibration"),
    "logistic": ("scaling", "LogisticCalibration"),
    "temperature": ("scaling", "TemperatureScaling"),
}
# netcal's scaling methods keep their parameters in Pyro's global store.
_one_at_a_time = threading.Lock()


@attrs.frozen(kw_only=True)
class Netcal(Calibrator[Any]):
    """netcal's methods for binary outcomes, from the extra `netcal`. `bins` is for histogram binning."""

    name = "netcal"
    requires = ("netcal.binning", "netcal.scaling")
    savable = False
    method: Literal["bbq", "enir", "histogram_binning", "isotonic", "beta", "logistic", "temperature"]
    bins: int = attrs.field(default=10, validator=within(1, 1000))

    def fit(self, outcome: Outcome, risk: Array, weights: Array) -> Any:
        module, name = CLASSES[self.method]
        counts = round_weights(weights, np.random.default_rng(0))
        with _one_at_a_time, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of its own libraries' deprecations
            cls = getattr(import_module(f"netcal.{module}"), name)
            fitted = cls(self.bins) if self.method == "histogram_binning" else cls()
            fitted.fit(risk.repeat(counts), outcome.event.repeat(counts).astype(int))
        return fitted

    def apply(self, fitted: Any, risk: Array) -> Array:
        # It squeezes its input, and so misreads a single row. Two more keep the shape.
        with _one_at_a_time:
            return np.clip(np.asarray(fitted.transform(np.r_[risk, 0.5, 0.5]), dtype=float)[:-2], 0, 1)
