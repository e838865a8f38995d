"""How much memory this process may still take."""

import psutil

from theory.base.errors import InputError


def free_memory() -> int:
    """Bytes that can be allocated without swapping."""
    return int(psutil.virtual_memory().available)


def require_memory(needed: float, what: str) -> None:
    """Refuse, before allocating them, `needed` bytes that the machine does not have."""
    if needed > (free := free_memory()):
        raise InputError(
            f"{what} needs {needed / 1e9:.3g} GB of memory, and {free / 1e9:.3g} GB are free"
        )
