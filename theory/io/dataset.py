"""The files of one problem, read so that their shapes and labels agree."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from theory.base.errors import InputError
from theory.io import files
from theory.io.tables import Flag, Table, folded, viable
from theory.io.text import Tell


def read_problem(
    sources: Mapping[str, str],
    columns: Mapping[str, str] | None = None,
    header: bool | None = None,
    index: bool | None = None,
    intercept: bool = False,
    tell: Tell = lambda note: None,
) -> dict[str, Table]:
    """A, y, weights and x, each from one of the `sources` or from one of the `columns` of A's.

    `header` and `index` say whether the first table has labels. Where a file still has several
    readings, the shapes choose. With `intercept`, x may hold one more entry, which is returned
    last. `tell` hears of all that is left out.
    """
    bound = next((role for role, source in sources.items() if files.is_table(source)), None)
    choices = []
    for role, source in sources.items():
        offer = None if intercept and role == "x" != bound else header  # either length would fit
        flags = Flag(offer, role == bound), Flag(index, role == bound)
        choices.append(files.readings(source, role, role == "A" and columns or {}, *flags, tell))
    fitting = viable(lambda parts: _joined(sources, parts, intercept), itertools.product(*choices))
    if index:  # labels that are A's own are not the whole parts of numbers with decimal commas
        fitting = [one for one in fitting if one["A"].labels == one["y"].labels] or fitting
    tables = fitting[0]
    for role, source in sources.items():
        if other := next((one[role] for one in fitting if one[role] is not tables[role]), None):
            raise InputError(f"{source}: {_doubt(tables[role], other, role == bound)}")
        if tables[role].left_out:
            tell(f"{source}: took {' and '.join(tables[role].left_out)} for labels, not data")
    A = tables.pop("A")
    if A.labels and A.labels[-1].lower() in ("total", "sum"):
        raise InputError(f"{sources['A']} ends in a row of totals, {A.labels[-1]!r}; remove it")
    for role, vector in tables.items():
        given = vector.names if vector.values.shape[1:] > (1,) else vector.labels
        values, wanted = vector.values.ravel(), A.names if role == "x" else A.labels
        if role == "x" and given and len(values) > A.values.shape[1]:
            if not files.INTERCEPTS.fullmatch(given[-1]) and files.INTERCEPTS.fullmatch(given[0]):
                values, given = np.roll(values, -1), [*given[1:], given[0]]
            given = given[:-1]
        if given and wanted and role in sources:
            _require_agreement(given, wanted, f"{sources[role]} and {sources['A']}", tell)
        tables[role] = Table(values)
    return {"A": A, **tables}


def _joined(
    sources: Mapping[str, str], parts: Sequence[dict[str, Table]], intercept: bool
) -> dict[str, Table]:
    """One reading of each file, if they make one problem."""
    tables = {role: table for part in parts for role, table in part.items()}
    for role, source in list(sources.items())[1:]:
        vector, axis = tables[role].values, "columns" if role == "x" else "rows"
        size = tables["A"].values.shape[role == "x"]
        if vector.size != max(vector.shape, default=1):
            raise InputError(f"{source} must be one row or column, but has shape {vector.shape}")
        one_more = role == "x" and vector.size == size + 1
        if vector.size != size and not (one_more and intercept):
            hint = "; if one is the intercept, say --intercept" * one_more
            raise InputError(
                f"{source} has {vector.size} entries, but {sources['A']} has {size} {axis}{hint}"
            )
    return tables


def _doubt(one: Table, other: Table, bound: bool) -> str:
    if one.left_out == other.left_out or (one.columns[-1] != other.columns[-1] and not bound):
        return "its commas may be decimal or part columns; use points, or name each column"
    flag, place = ("index", "column") if one.lines == other.lines else ("header", "line")
    remedy = f"say --{flag} to leave them out, or --no-{flag} to keep them"
    doubt = f"the whole numbers of the first {place} may be labels or data"
    return f"{doubt}; {remedy if bound else 'name each column'}"


def _require_agreement(given: Sequence[str], wanted: Sequence[str], whose: str, tell: Tell) -> None:
    """Nothing is reordered: if one file was numbered anew, that would pair the wrong entries."""
    counts = [[str(start + i) for i in range(len(given))] for start in (0, 1)]
    numbered = (given in counts) + (wanted in counts)
    if given != wanted and (numbered == 2 or (numbered and set(given).isdisjoint(wanted))):
        tell(f"the labels of {whose} differ, but one is a count; entries are paired by position")
        return
    typed = str if set(given) == set(wanted) else lambda label: folded(label).lstrip("'")
    for place, (one, other) in enumerate(zip(given, wanted, strict=True), 1):
        if typed(one) != typed(other):
            raise InputError(
                f"the labels of {whose} disagree: number {place} is {one!r:.40} in one and "
                f"{other!r:.40} in the other. Put them in the same order, or remove them to pair "
                "entries by position"
            )
