"""What a run does to the process around it. Most of these need a fresh one."""

import json
import os
import subprocess
import sys
import threading
from importlib import metadata

import pytest
from helpers import ROOT, synthetic_spec
from threadpoolctl import threadpool_info, threadpool_limits

import clinfw
from clinfw.core import versions
from clinfw.core.libraries import limit_this_thread, shared_settings

SPEC = synthetic_spec(
    validation={"use": "holdout"},
    models=[
        "auto",
        "naive_bayes",
        {"use": "mlp", "epochs": 2},
        {"use": "logistic", "search": "optuna", "trials": 2, "transforms": [{"use": "kmeans"}]},
    ],
    calibrators=["isotonic"],
)

WATCH_WORKERS = """
import json, sys, threading
import attrs, numpy as np, threadpoolctl
import clinfw

late, threads = set(), set()

class Watcher:
    def find_spec(self, name, path=None, target=None):
        frame = sys._getframe(1)
        while frame.f_globals["__name__"].startswith(("importlib", "_frozen")):
            frame = frame.f_back
        by_clinfw = frame.f_globals["__name__"].startswith("clinfw.") and not name.startswith("clinfw.")
        if by_clinfw and threading.current_thread() is not threading.main_thread():
            late.add(name)

@attrs.frozen
class Spy(clinfw.Model):
    name = "spy"

    def fit(self, problem):
        import scipy.linalg

        threads.update(pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas")
        return {}

    def predict(self, fitted, features):
        return np.full(len(features), 0.5)

sys.meta_path.insert(0, Watcher())
spec = json.loads(sys.argv[1])
clinfw.check(spec | {"models": ["spy"], "calibrators": []}, plugins=[Spy]).fit(jobs=2)
print(json.dumps([sorted(threads), clinfw.run(spec, jobs=2).failures, sorted(late)]))
"""

WATCH_SETTINGS = """
import csv, gc, json, logging, os, random, sys, warnings
# Importing a library is its own affair: several add a warning filter or draw a random number.
import jax, matplotlib, numpy as np, optax, optuna, polars, rich.style, scipy.stats, sklearn, threadpoolctl, xgboost
import clinfw

def settings():
    return {
        "environment": dict(os.environ),
        "warnings": list(warnings.filters),
        "logging": (logging.getLogger().level, optuna.logging.get_verbosity()),
        "random": (random.getstate(), np.random.get_state()[1].tolist()),
        "numpy": (np.geterr(), np.get_printoptions()),
        "threads": sorted((pool["filepath"], pool["num_threads"]) for pool in threadpoolctl.threadpool_info()),
        "matplotlib": {key: value for key, value in matplotlib.rcParams.copy().items() if key != "backend"},
        "jax": (jax.config.jax_enable_x64, jax.config.jax_default_device, jax.config.jax_default_matmul_precision),
        "libraries": (sklearn.get_config(), xgboost.get_config(), polars.Config.state()),
        "python": (gc.get_threshold(), sys.getrecursionlimit(), csv.field_size_limit()),
    }

jax.devices()  # JAX sets variables of its own as it starts
before = settings()
failures = clinfw.run(json.loads(sys.argv[1]), "run", jobs=2).failures
after = settings()
print(json.dumps([failures, [name for name in before if before[name] != after[name]]]))
"""


def in_a_fresh_process(program, folder):
    done = subprocess.run([sys.executable, "-c", program, json.dumps(SPEC)], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def test_workers_import_no_library_and_every_blas_has_one_thread(tmp_path):
    assert in_a_fresh_process(WATCH_WORKERS, tmp_path) == [[1], [], []]


def test_a_run_leaves_no_global_setting_changed(tmp_path):
    assert in_a_fresh_process(WATCH_SETTINGS, tmp_path) == [[], []]


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_runs_that_overlap_keep_the_limit_until_the_last_ends():
    began, may_end = threading.Event(), threading.Event()

    def later_run():
        with shared_settings():
            began.set()
            may_end.wait()

    if (before := blas_threads()) == {1}:
        pytest.skip("BLAS has one thread already")
    with shared_settings():
        (other := threading.Thread(target=later_run)).start()
        began.wait()
    meanwhile = blas_threads()
    may_end.set()
    other.join()
    assert (meanwhile, blas_threads()) == ({1}, before)


def test_a_users_own_limit_gives_way_to_the_run_and_comes_back():
    with threadpool_limits(3, "blas"):
        with shared_settings():
            meanwhile = blas_threads()
        assert (meanwhile, blas_threads()) == ({1}, {3})


def test_a_worker_that_starts_after_its_run_sets_no_limit():
    with threadpool_limits(3, "blas"):
        limit_this_thread()
        assert blas_threads() == {3}


FORK = """
import os, signal, warnings
from clinfw.core.libraries import shared_settings

warnings.simplefilter("ignore")
with shared_settings():
    if not (child := os.fork()):
        signal.alarm(20)
        with shared_settings():
            os._exit(0)
print(os.waitpid(child, 0)[1])
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_process_forked_during_a_run_can_begin_its_own(tmp_path):
    assert in_a_fresh_process(FORK, tmp_path) == 0


def test_a_library_that_cannot_be_imported_fails_only_its_model(tmp_path, monkeypatch):
    (tmp_path / "half_installed.py").write_text("raise OSError('no libomp')")
    monkeypatch.syspath_prepend(tmp_path)

    class Needy(clinfw.Model):
        name, requires = "needy", ("half_installed",)

        def fit(self, problem):
            import half_installed  # noqa: F401

    needy, logistic = clinfw.check(synthetic_spec(models=["needy", "logistic"]), plugins=[Needy]).fit()
    assert ("no libomp" in needy.failure, logistic.failure) == (True, None)


def test_a_model_is_saved_where_xgboost_came_as_xgboost_cpu(tmp_path, monkeypatch):
    def version(name):
        if name == "xgboost":
            raise metadata.PackageNotFoundError(name)
        return "3.1.0" if name == "xgboost-cpu" else metadata.version(name)

    monkeypatch.setattr(versions, "version", version)
    monkeypatch.setattr(versions, "_providers", lambda: {"xgboost": ["xgboost-cpu"]})
    versions.library_versions.cache_clear()
    try:
        assert not clinfw.run(synthetic_spec(models=["xgboost"]), tmp_path, quick=True).failures
    finally:
        versions.library_versions.cache_clear()
    assert clinfw.load_model(tmp_path, "xgboost").name == "xgboost"
    assert json.loads((tmp_path / "run.json").read_text())["versions"]["xgboost-cpu"] == "3.1.0"


@pytest.mark.parametrize("way", [["-m", "clinfw", "--version"], ["-c", "import clinfw; print(clinfw.__version__)"]])
def test_the_version_is_the_projects(way):
    number = subprocess.check_output([sys.executable, *way], text=True).split()[-1]
    assert f'\nversion = "{number}"\n' in (ROOT / "pyproject.toml").read_text()
