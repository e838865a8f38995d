"""Users' matrices and vectors: .npy, .npz, .mat, .mtx and text. Nothing is unpickled."""

import gzip
import itertools
import re
from collections.abc import Callable, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
from scipy import io, sparse

from theory.base import inputs, memory
from theory.base.errors import InputError
from theory.base.results import replacing
from theory.io import tables
from theory.io.tables import Flag, Table
from theory.matrices.operator import as_operator
from theory.numerics.arithmetic import Array

ROLES = ("A", "y", "x")


def read_problem(
    sources: Sequence[str],
    header: bool | None = None,
    index: bool | None = None,
    tell: Callable[[str], None] = lambda note: None,
) -> list[Table]:
    """A, y and perhaps x. A source is FILE, or FILE:NAME for one variable of an .npz or .mat file.

    `header` and `index` say whether the first text file has labels. Where a file still has several
    readings, the shapes choose. `tell` hears of all that is left out.
    """
    bound = next((source for source in sources if _suffix(source) not in _LOADERS), None)
    choices = [
        _readings(source, role, Flag(header, source == bound), Flag(index, source == bound))
        for source, role in zip(sources, ROLES, strict=False)
    ]
    combinations = list(itertools.product(*choices))
    fitting = [chosen for chosen in combinations if not _misfit(sources, chosen)]
    if not fitting:
        raise InputError(_misfit(sources, combinations[0]))
    if index:  # labels that are A's own are not the whole parts of numbers with decimal commas
        fitting = [chosen for chosen in fitting if chosen[0].labels == chosen[1].labels] or fitting
    for source, (table, *others) in zip(sources, zip(*fitting, strict=True), strict=True):
        if other := next((other for other in others if other is not table), None):
            raise InputError(f"{source}: {_doubt(table, other, source == bound)}")
        if table.left_out:
            tell(f"{source}: took {' and '.join(table.left_out)} for labels, not data")
    A, *vectors = fitting[0]
    if A.labels and A.labels[-1].lower() in ("total", "sum"):
        raise InputError(f"{sources[0]} ends in a row of totals, {A.labels[-1]!r}; remove it")
    for source, vector, wanted in zip(sources[1:], vectors, (A.labels, A.names), strict=False):
        given = vector.names if vector.values.shape[1:] > (1,) else vector.labels
        if given and wanted:
            _require_agreement(given, wanted, f"the labels of {source} and {sources[0]}", tell)
    return [A, *(vector._replace(values=vector.values.ravel()) for vector in vectors)]


def _doubt(one: Table, other: Table, bound: bool) -> str:
    if not bound or one.left_out == other.left_out:
        return "its commas may be decimal or part columns; use points, or name each column"
    flag = "index" if bool(one.labels) != bool(other.labels) else "header"
    place = "column" if flag == "index" else "line"
    return (
        f"the whole numbers of the first {place} may be labels or data; "
        f"say --{flag} to leave them out, or --no-{flag} to keep them"
    )


def _misfit(sources: Sequence[str], chosen: Sequence[Table]) -> str:
    """Why these readings do not make one problem, or nothing if they do."""
    A, *vectors = (table.values for table in chosen)
    for source, vector, size, axis in zip(
        sources[1:], vectors, A.shape, ("rows", "columns"), strict=False
    ):
        if vector.size != max(vector.shape, default=1):
            return f"{source} must be one row or one column, but has shape {vector.shape}"
        if vector.size != size:
            return f"{source} has {vector.size} entries, but {sources[0]} has {size} {axis}"
    return ""


def _require_agreement(
    given: Sequence[str], wanted: Sequence[str], whose: str, tell: Callable[[str], None]
) -> None:
    """Nothing is reordered: if one file was numbered anew, that would pair the wrong entries."""
    counts = [[str(start + i) for i in range(len(given))] for start in (0, 1)]
    numbered = (given in counts) + (wanted in counts)
    if given != wanted and (numbered == 2 or (numbered and set(given).isdisjoint(wanted))):
        return tell(f"{whose} differ, but one is a mere count; entries are paired by position")
    typed = str if set(given) == set(wanted) else lambda text: normalize("NFC", text).casefold()
    for place, (one, other) in enumerate(zip(given, wanted, strict=True), 1):
        if typed(one) != typed(other):
            raise InputError(
                f"{whose} disagree: number {place} is {one!r:.40} in one and {other!r:.40} in the "
                "other. Put them in the same order, or remove them to pair entries by position"
            )
    return None


def _suffix(source: str) -> str:
    return Path(located(source)[0].name.lower().replace(".mtx.gz", ".mtx")).suffix


def located(source: str) -> tuple[Path, str | None]:
    """The file, and the variable if the source names one."""
    file, _, name = source.rpartition(":")
    names_one = Path(file).suffix.lower() in (".npz", ".mat")
    return (Path(file), name) if names_one else (Path(source), None)


def _readings(source: str, role: str, header: Flag, index: Flag) -> list[Table]:
    (path, name), suffix = located(source), _suffix(source)
    try:
        if path.is_file() and not path.stat().st_size:
            raise InputError(f"{path} is empty")
        if suffix not in _LOADERS:
            return tables.readings(path, role != "A", header, index)
        values = _LOADERS[suffix](path, lambda names: _choose(path, names, name, role))
        return [Table(_checked(values, source, role))]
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
        values = np.lib.format.read_array(file, allow_pickle=False)
        if file.read(1):
            raise InputError(f"{path} goes on after its first array; save several in an .npz file")
    return values


def _load_npz(path: Path, choose: Chooser) -> Any:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        if {"format", "shape", "data"} <= set(archive.files):
            return sparse.load_npz(path)
        return archive[choose(archive.files)]


def _load_mat(path: Path, choose: Chooser) -> Any:
    with path.open("rb") as file:
        if b"\0" not in file.read(128):  # every binary header has one, in its version
            raise InputError(f"cannot read {path}: it is text; in Octave, write it with save -v7")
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


def _load_mtx(path: Path, choose: Chooser) -> Array | sparse.coo_matrix:
    """SciPy reads a number up to the first character that it does not know, so check each line."""
    content = path.read_bytes()
    content = gzip.decompress(content) if path.suffix.lower() == ".gz" else content
    *_, layout, field, _ = io.mminfo(BytesIO(content))
    real = r"[-+]?(\d+(\.\d*)?|\.\d+)([eEdD][-+]?\d+)?"
    cells = {"pattern": [], "real": [real], "double": [real], "complex": [real, real]}
    place = [r"\d+", r"\d+"] if layout == "coordinate" else []
    entry = re.compile(r"\s+".join(place + cells.get(field, [r"[-+]?\d+(\.0*)?"])).encode())
    lines = enumerate(map(bytes.strip, BytesIO(content)), 1)
    filled = ((n, line) for n, line in lines if line and not line.startswith(b"%"))
    for n, line in itertools.islice(filled, 1, None):  # after the sizes
        if not entry.fullmatch(line):
            raise InputError(f"{path}, line {n}: {repr(line[:40])[1:]} is not one {field} entry")
    return io.mmread(BytesIO(re.sub(rb"[dD](?=[-+\d])", b"e", content)))  # Fortran's exponents


_LOADERS: dict[str, Callable[[Path, Chooser], Any]] = {
    ".npy": _load_npy,
    ".npz": _load_npz,
    ".mat": _load_mat,
    ".mtx": _load_mtx,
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
