"""Users' matrices and vectors: .npy, .npz, .mat, .mtx and text. Nothing is unpickled."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import io, sparse

from theory.base import inputs, memory
from theory.base.arithmetic import Array
from theory.base.errors import InputError
from theory.base.results import replacing
from theory.cli import tables
from theory.cli.tables import Reading
from theory.matrices.operator import as_operator

ROLES = ("A", "y", "x")


def read_problem(
    sources: Sequence[str],
    labels: Mapping[str, bool | None] | None = None,
    tell: Callable[[str], None] = lambda note: None,
) -> list[Any]:
    """A, y and perhaps x. A source is FILE, or FILE:NAME for one variable of an .npz or .mat file.

    Where a file has several readings, the shapes choose. If they cannot, `labels` must say
    whether a doubtful "header" and "index" are there. `tell` hears of all that is left out.
    """
    said = {kind: present for kind, present in (labels or {}).items() if present is not None}
    choices = [
        [r for r in _readings(source, role) if all(said.get(kind, True) for kind in r.doubtful)]
        for source, role in zip(sources, ROLES, strict=False)
    ]
    combinations = list(itertools.product(*choices))
    fitting = [chosen for chosen in combinations if not _misfit(sources, chosen)]
    if not fitting:
        raise InputError(_misfit(sources, combinations[0]))
    most = max(_confirmed(chosen, said) for chosen in fitting)
    best = [chosen for chosen in fitting if _confirmed(chosen, said) == most]
    for source, options in zip(sources, zip(*best, strict=True), strict=True):
        _require_one(source, options)
        if left_out := options[0].left_out:
            tell(f"{source}: took {' and '.join(left_out)} for labels, not data")
    A, *vectors = (reading.values for reading in best[0])
    return [A, *(vector.ravel() for vector in vectors)]


def _confirmed(chosen: Sequence[Reading], said: Mapping[str, bool]) -> int:
    return sum(kind in said for reading in chosen for kind in reading.doubtful)


def _require_one(source: str, options: Sequence[Reading]) -> None:
    for other in options:
        for kind in sorted(set(other.doubtful) ^ set(options[0].doubtful)):
            place = "line" if kind == "header" else "column"
            raise InputError(
                f"{source}: the whole numbers of the first {place} may be labels or data; "
                f"say --{kind} to leave them out, or --no-{kind} to keep them"
            )
        if not np.array_equal(other.values.shape, options[0].values.shape):
            raise InputError(f"{source}: its commas may be decimal or part columns; use points")


def _misfit(sources: Sequence[str], chosen: Sequence[Reading]) -> str:
    """Why these readings do not make one problem, or nothing if they do."""
    A, *vectors = (reading.values for reading in chosen)
    for source, vector, size, axis in zip(
        sources[1:], vectors, A.shape, ("rows", "columns"), strict=False
    ):
        if vector.size != max(vector.shape, default=1):
            return f"{source} must be one row or one column, but has shape {vector.shape}"
        if vector.size != size:
            return f"{source} has {vector.size} entries, but {sources[0]} has {size} {axis}"
    return ""


def located(source: str) -> tuple[Path, str | None]:
    """The file, and the variable if the source names one."""
    file, _, name = source.rpartition(":")
    names_one = Path(file).suffix.lower() in (".npz", ".mat")
    return (Path(file), name) if names_one else (Path(source), None)


def _readings(source: str, role: str) -> list[Reading]:
    path, name = located(source)
    suffix = Path(path.name.lower().replace(".mtx.gz", ".mtx")).suffix
    try:
        if path.is_file() and not path.stat().st_size:
            raise InputError(f"{path} is empty")
        if suffix not in _LOADERS:
            return tables.readings(path, vector=role != "A")
        values = _LOADERS[suffix](path, lambda names: _choose(path, names, name, role))
        return [Reading(_checked(values, source, role))]
    except InputError:
        raise
    except Exception as error:  # each library has its own exceptions for a damaged file
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None


def _checked(values: Any, source: str, role: str) -> Any:
    if values.dtype.kind not in "biufc":
        raise InputError(f"{source} holds {values.dtype} entries, not numbers")
    if sparse.issparse(values):
        if hasattr(values, "check_format"):
            values.check_format(full_check=True)
        if role == "A":
            as_operator(values, source)
            return values
        memory.require_memory(8 * np.prod(values.shape, dtype=float), source)
        values = values.toarray()
    values = inputs.finite_array(source, values)
    if role == "A" and values.ndim != 2:
        raise InputError(f"{source} must hold a matrix, but has shape {values.shape}")
    return values


Chooser = Callable[[Sequence[str]], str]


def _choose(path: Path, names: Sequence[str], wanted: str | None, role: str) -> str:
    if wanted is None and len(names) == 1:
        return names[0]
    if (wanted or role) in names:
        return wanted or role
    raise InputError(
        f"{path} has no variable {wanted or role}; "
        f"write {path}:NAME with one of its own ({', '.join(names) or 'it has none'})"
    )


def _load_npy(path: Path, choose: Chooser) -> Array:
    with path.open("rb") as file:
        return np.lib.format.read_array(file, allow_pickle=False)


def _load_npz(path: Path, choose: Chooser) -> Any:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        if {"format", "shape", "data"} <= set(archive.files):
            return sparse.load_npz(path)
        return archive[choose(archive.files)]


def _load_mat(path: Path, choose: Chooser) -> Any:
    with path.open("rb") as file:
        if io.matlab.matfile_version(file)[0] == 2:
            return _load_hdf5_mat(path, choose)
        name = choose([name for name, _, _ in io.whosmat(file)])
        return io.loadmat(file, variable_names=[name])[name]


def _load_hdf5_mat(path: Path, choose: Chooser) -> Any:
    import h5py

    with h5py.File(path) as file:
        name = choose([name for name in file if not name.startswith("#")])
        item = file[name]
        kind = np.bytes_(item.attrs.get("MATLAB_class", b"double")).decode()
        if not kind.startswith(("double", "single", "logical", "int", "uint")):
            raise InputError(f"{path}: {name} is a {kind}, not an array of numbers")
        if "MATLAB_empty" in item.attrs:
            raise InputError(f"{path}: {name} is empty")
        if "MATLAB_sparse" not in item.attrs:
            return _numeric(item[()]).T  # MATLAB stores by columns
        data, rows, starts = (np.asarray(item.get(key, [])) for key in ("data", "ir", "jc"))
        shape = int(item.attrs["MATLAB_sparse"]), len(starts) - 1
        return sparse.csc_array((_numeric(data), rows.astype(int), starts.astype(int)), shape)


def _numeric(values: Array) -> Array:
    return values["real"] + 1j * values["imag"] if values.dtype.names else values


_LOADERS: dict[str, Callable[[Path, Chooser], Any]] = {
    ".npy": _load_npy,
    ".npz": _load_npz,
    ".mat": _load_mat,
    ".mtx": lambda path, choose: io.mmread(path),
}


def write_vector(path: Path, x: Array) -> None:
    """Save x, to the last bit, in the format of the suffix; by default as a column of text."""
    writers: dict[str, Callable[[Any], object]] = {
        ".npy": lambda file: np.save(file, x),
        ".npz": lambda file: np.savez(file, x=x),
        ".mat": lambda file: io.savemat(file, {"x": x[:, None]}),
        ".mtx": lambda file: io.mmwrite(file, x[:, None], precision=17),
    }
    with replacing(path) as scratch, scratch.open("wb") as file:
        writers.get(path.suffix.lower(), lambda file: np.savetxt(file, x, fmt="%s"))(file)
