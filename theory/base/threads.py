"""What threads must share with care."""

import functools
import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

# mpmath has one precision for the whole process, and SymPy sets it whenever it weighs a number.
# Work in either holds this lock; work in float64 does not.
MPMATH_LOCK = threading.RLock()

_Value = TypeVar("_Value")


class cached_property(functools.cached_property[_Value]):  # noqa: TID251
    """Without the lock that Python 3.11 shares among instances, which can deadlock with ours."""

    def __init__(self, function: Callable[[Any], _Value]) -> None:
        super().__init__(function)
        self.lock = nullcontext()
