"""Develop, validate and report clinical prediction models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from clinfw.core.audit.finding import Finding
from clinfw.core.contracts.data import Features, Prediction, Problem, Split
from clinfw.core.contracts.ensemble import Ensemble
from clinfw.core.contracts.estimators import SklearnModel
from clinfw.core.contracts.explaining import Explained, Linear, Shap
from clinfw.core.contracts.hazards import HazardModel
from clinfw.core.contracts.learners import Calibrator, Model, State, Transform
from clinfw.core.contracts.metric import Metric
from clinfw.core.contracts.outcome import ANY_OUTCOME, TIME_TO_EVENT, Outcome
from clinfw.core.contracts.outputs import Analysis, Figure, Report, Section, Table
from clinfw.core.contracts.plugin import Plugin, fraction, positive, within
from clinfw.core.contracts.scores import ScoreModel
from clinfw.core.contracts.sources import Dataset, Source, Validation
from clinfw.core.errors import FitError, InputError
from clinfw.core.hookspecs import hookimpl
from clinfw.core.workers import spread

if TYPE_CHECKING:
    from clinfw.core.audit.elsewhere import audit
    from clinfw.core.audit.sample_size import sample_size
    from clinfw.core.cohort import Cohort
    from clinfw.core.comparing.compare import compare
    from clinfw.core.given import evaluate
    from clinfw.core.parsing.json_schema import schema
    from clinfw.core.plan import Plan, check
    from clinfw.core.plugin_checks import check_plugin
    from clinfw.core.registry import list_plugins
    from clinfw.core.result import Result
    from clinfw.core.run import Progress, run
    from clinfw.core.saved.archive import load_model
    from clinfw.core.saved.model import SavedModel
    from clinfw.core.saved.predict import predict
    from clinfw.core.starting.draft import Draft
    from clinfw.core.starting.init import init
    from clinfw.core.study import Study
    from clinfw.radiomics.extraction import extract

    __version__: str

# These load on first use, because most bring in polars, which listing plugins can do without.
_LAZY = {
    "Cohort": "cohort",
    "Draft": "starting.draft",
    "Plan": "plan",
    "Progress": "run",
    "Result": "result",
    "SavedModel": "saved.model",
    "Study": "study",
    "audit": "audit.elsewhere",
    "check": "plan",
    "check_plugin": "plugin_checks",
    "compare": "comparing.compare",
    "evaluate": "given",
    "extract": ".radiomics.extraction",
    "init": "starting.init",
    "list_plugins": "registry",
    "load_model": "saved.archive",
    "predict": "saved.predict",
    "run": "run",
    "sample_size": "audit.sample_size",
    "schema": "parsing.json_schema",
}

__all__ = [
    "ANY_OUTCOME",
    "TIME_TO_EVENT",
    "Analysis",
    "Calibrator",
    "Cohort",
    "Dataset",
    "Draft",
    "Ensemble",
    "Explained",
    "Features",
    "Figure",
    "Finding",
    "FitError",
    "HazardModel",
    "InputError",
    "Linear",
    "Metric",
    "Model",
    "Outcome",
    "Plan",
    "Plugin",
    "Prediction",
    "Problem",
    "Progress",
    "Report",
    "Result",
    "SavedModel",
    "ScoreModel",
    "Section",
    "Shap",
    "SklearnModel",
    "Source",
    "Split",
    "State",
    "Study",
    "Table",
    "Transform",
    "Validation",
    "audit",
    "check",
    "check_plugin",
    "compare",
    "evaluate",
    "extract",
    "fraction",
    "hookimpl",
    "init",
    "list_plugins",
    "load_model",
    "positive",
    "predict",
    "run",
    "sample_size",
    "schema",
    "spread",
    "within",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("clinfw")
    if name not in _LAZY:
        raise AttributeError(f"module 'clinfw' has no attribute {name!r}")
    return getattr(import_module(f".{_LAZY[name]}", "clinfw.core"), name)
