"""The versions of what a result depends on."""

import platform
from collections.abc import Iterable
from functools import cache
from importlib.metadata import PackageNotFoundError, packages_distributions, version

from clinfw.core.registry import Registry

RUN_FORMAT, MODEL_FORMAT = 1, 2  # the versions that are written
LIBRARIES = ("numpy", "scipy", "polars", "jax", "jaxlib", "optax", "sklearn", "xgboost", "optuna")
# Searching all distributions for a module is slow, so the names that are known to differ are tried first.
DISTRIBUTIONS = {"sklearn": "scikit-learn", "sksurv": "scikit-survival", "umap": "umap-learn"}

_providers = cache(packages_distributions)


def versions_of(packages: Iterable[str]) -> dict[str, str]:
    """By distribution, which may have another name than the package that it provides, as `xgboost-cpu` has."""
    found = {}
    for package in packages:
        name = DISTRIBUTIONS.get(package, package)
        try:
            found[name] = version(name)
        except PackageNotFoundError:
            found |= {provider: version(provider) for provider in _providers().get(package, ())}
    return found


@cache
def library_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | versions_of(LIBRARIES)


def versions() -> dict[str, str]:
    """Those, and every package of plugins."""
    packages = {entry.package for entry in Registry.installed().entries if entry.plugin}
    return {name: version(name) for name in sorted(packages)} | library_versions()
