"""How much memory this process may still take."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from theory.base.errors import InputError

_PROCESS, _CGROUPS = Path("/proc/self"), Path("/sys/fs/cgroup")
# By the controller's name, which version 2 leaves empty: the limit, the use, and the prefix in
# memory.stat of totals over the group and its descendants.
_CGROUP_FILES = {
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    "": ("memory.max", "memory.current", ""),
}
_NEGLIGIBLE = 1e6  # bytes; reading the limits takes longer than filling these


def free_memory() -> int:
    """Bytes that can be allocated without swapping, within any cgroup and `ulimit -v`."""
    room = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            room.append(limit - process.memory_info().vms)
        room += _room_in_cgroups()
    return max(0, min(room))


def _room_in_cgroups() -> Iterator[int]:
    """SLURM limits an ancestor of the process's group, and Docker mounts the group as the root."""
    with suppress(FileNotFoundError):  # a kernel without cgroups
        for line in (_PROCESS / "cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            if controller not in _CGROUP_FILES:
                continue
            *names, total = _CGROUP_FILES[controller]
            for level in Path(group), *Path(group).parents:
                folder = _CGROUPS / controller / level.relative_to("/")
                with suppress(OSError, ValueError):  # not mounted, or the limit is "max"
                    limit, used = (int((folder / name).read_text()) for name in names)
                    stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                    # The kernel drops cached files before it kills a process.
                    cached = (stat.get(f"{total}{age}_file", 0) for age in ("active", "inactive"))
                    yield limit - used + sum(map(int, cached))


def require_memory(needed: float, what: str) -> None:
    """Refuse, before allocating them, `needed` bytes that this process cannot have."""
    if needed > _NEGLIGIBLE and needed > (free := free_memory()):
        raise InputError(
            f"{what} needs {needed / 1e9:.3g} GB of memory, and {free / 1e9:.3g} GB are free"
        )
