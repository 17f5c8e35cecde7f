"""What every plugin declares, and the validators for its parameters."""

import inspect
import math
import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, ClassVar

import attrs

from clinfw.core.contracts.outcome import Kind


@attrs.frozen
class Plugin:
    """A frozen attrs class whose fields are the spec's parameters."""

    kind: ClassVar[str]
    name: ClassVar[str]
    outcomes: ClassVar[tuple[Kind, ...]] = ("binary",)
    # The modules that its methods import, in full, as "sklearn.svm". A run imports them before its threads start.
    requires: ClassVar[tuple[str, ...]] = ()
    _defined_at: ClassVar[float]  # a source file that is newer than this is not the code that runs

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._defined_at = time.time()

    @classmethod
    def summary(cls) -> str:
        return " ".join(inspect.cleandoc(cls.__doc__ or "").split("\n\n")[0].split())

    @classmethod
    def packages(cls) -> list[str]:
        return list(dict.fromkeys(module.partition(".")[0] for module in cls.requires))

    @classmethod
    def missing_packages(cls) -> list[str]:
        return [package for package in cls.packages() if find_spec(package) is None]

    def imports(self) -> tuple[str, ...]:
        """Those of `requires` that its settings need."""
        return self.requires

    @classmethod
    def overrides(cls, method: str) -> bool:
        """Whether the plugin has its own version of a method of its base class."""
        return sum(method in vars(ancestor) for ancestor in cls.__mro__) > 1


Validator = Callable[[Any, Any, Any], None]


@attrs.frozen
class Within:
    """A validator whose bounds can be read, for the JSON Schema and the reference."""

    low: float
    high: float
    ends: str

    def __str__(self) -> str:
        words = f"{'at least' if self.ends[0] == '[' else 'above'} {self.low:,.10g}"
        return words + f" and {'at most' if self.ends[1] == ']' else 'below'} {self.high:,.10g}" * (
            self.high < math.inf
        )

    def __call__(self, _instance: Any, _field: Any, given: Any) -> None:
        for value in given if isinstance(given, tuple) else () if given is None else (given,):
            above = value >= self.low if self.ends[0] == "[" else value > self.low
            if not (above and (value <= self.high if self.ends[1] == "]" else value < self.high)):
                percent = self.high == 1 and 1 < value < 100
                hint = f" For {value:g}%, write {value / 100:g}." if percent else ""
                raise ValueError(f"expected a number {'of ' * (self.ends[0] == '[')}{self}, got {value:,.10g}.{hint}")


def within(low: float, high: float = math.inf, *, ends: str = "[]") -> Validator:
    """Require a number, or each of several, to lie in a range. `ends` is written as in "[0, 1)"."""
    return Within(low, high, ends)


positive = within(0, ends="()")
fraction = within(0, 1, ends="()")
