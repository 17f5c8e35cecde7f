"""JAX's CPU stands in for a GPU here, which tries the choosing. benchmarks/gpu.py tries a real one."""

import os

import jax
import pytest
from helpers import refusal, synthetic_spec

import clinfw
from clinfw.stats import device

MODELS = [{"use": "logistic", "tune": {"penalty": [0.1, 0.01]}}, {"use": "mlp", "epochs": 5}]


def test_asking_for_a_missing_gpu_is_an_error(monkeypatch):
    monkeypatch.setattr("clinfw.core.plan.find_gpu", lambda: None)
    assert "finds no GPU" in refusal(synthetic_spec(device="gpu"))
    assert 'expected one of "auto", "cpu", "gpu"' in refusal(synthetic_spec(device="cuda"))


@pytest.mark.parametrize(("users", "seen_by_jax"), [(None, "false"), ("true", "true")])
def test_jax_starts_without_taking_the_card_unless_the_user_says_so(monkeypatch, users, seen_by_jax):
    name, seen = "XLA_PYTHON_CLIENT_PREALLOCATE", []
    monkeypatch.setattr(os, "environ", {name: users} if users else {})
    monkeypatch.setattr(device, "find_spec", lambda package: object())
    monkeypatch.setattr(jax, "devices", lambda: seen.append(os.environ[name]) or [])
    assert device.find_gpu.__wrapped__() is None
    assert (seen, os.environ.get(name)) == ([seen_by_jax], users)


def test_the_choice_reaches_every_thread_and_the_results_agree(monkeypatch):
    monkeypatch.setattr(device, "find_gpu", lambda: jax.devices("cpu")[0])
    compiled, seen = device.compiled, []
    monkeypatch.setattr("clinfw.stats.binomial.compiled", lambda kernel: (seen.append(kernel), compiled(kernel))[1])
    on_cpu = clinfw.check(synthetic_spec(models=MODELS, device="cpu"))
    ours = on_cpu.fit()
    assert (on_cpu.device, seen) == ("cpu", [])
    on_gpu = clinfw.check(synthetic_spec(models=MODELS))
    theirs = on_gpu.fit()
    assert (on_gpu.device, bool(seen)) == ("gpu (cpu)", True)
    for one, other in zip(ours, theirs, strict=True):
        risks = [developed.developments[0].predictions["none"].risk for developed in (one, other)]
        assert risks[0] == pytest.approx(risks[1], abs=1e-4)
