"""Extraction from Python leaves the global settings of the caller's process as they were."""

import subprocess
import sys

import pytest

from clinfw.radiomics.extraction import ENGINES

from .synthetic_scans import write_rtstruct, write_series

pytestmark = pytest.mark.slow
# In a new interpreter, because a library changes most settings only as it is first imported.
SCRIPT = """
import logging, os, signal, sys, warnings
import SimpleITK
import joblib  # any import of it sets KMP_INIT_AT_FORK, for its own use
from clinfw import extract

def global_settings():
    loggers = [logging.root, *map(logging.getLogger, ("radiomics", "pydicom"))]
    return {
        "warnings": list(warnings.filters),
        "logging": [(logger.level, list(logger.handlers)) for logger in loggers],
        "environment": dict(os.environ),
        "Ctrl-C": signal.getsignal(signal.SIGINT),
        "tolerance": SimpleITK.ProcessObject.GetGlobalDefaultCoordinateTolerance(),
    }

before = global_settings()
result = extract("cases.csv", "features.csv", engine=sys.argv[1], settings="settings", jobs=1)
print(len(result.table), [name for name, value in global_settings().items() if value != before[name]])
"""
SETTINGS = {
    "mirp": 'base_feature_families = "statistics"',
    "pyradiomics": "{setting: {geometryTolerance: 0.01}, featureClass: {firstorder: []}}",
}


@pytest.mark.parametrize("engine", SETTINGS)
def test_no_global_setting_changes(tmp_path, engine):
    if not ENGINES[engine].installed():
        pytest.skip(f"needs {engine}")
    write_series(tmp_path)
    write_rtstruct(tmp_path / "rt")
    (tmp_path / "cases.csv").write_text("id,image,mask,label\na,ct,rt,GTV\n")
    (tmp_path / "settings").write_text(SETTINGS[engine])
    done = subprocess.run([sys.executable, "-c", SCRIPT, engine], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "1 []\n", done.stderr
