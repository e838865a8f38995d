"""Tables of numbers in text files, as NumPy, pandas, R, MATLAB and Excel write them.

Some files can be read in more than one way: a first line "0,1,2" is pandas' header or a row of
data. Nothing is guessed here. Every possible reading is returned, for the caller to choose from.
"""

import csv
import io
import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

from theory.base.errors import InputError
from theory.numerics.arithmetic import Array

if TYPE_CHECKING:
    from pandas import DataFrame

Row = list[str]

MISSING = r"(?i:n/?a|null|none|<na>)|#N/A|#[A-Z/0]+[!?]"  # Excel's #DIV/0! is no comment
NUMERIC = r"(?i:true|false|[-+]?(?:nan|inf(?:inity)?)|[-+(\[]*[\d.,' ]+(?:[ed][-+]?\d+)?[\])%]*)"
NAME = re.compile(rf"(?!(?:{NUMERIC}|{MISSING})$).")  # not meant as a number, nor a missing one
SKIPPED = re.compile(rf'[\s,;]*$|\s*(?:"?sep=.|(?!{MISSING})[#%])')
INDEX_NAME = re.compile(r"(?i)|unnamed: 0|index|id|row|\.\.\.1")
DECIMAL_POINT = re.compile(r"(?<![\w.])\d+\.\d+(?![\d.])")
DECIMAL_COMMA = re.compile(r"-0,\d+|-?\d+,0\d+")
THOUSANDS = re.compile(r"(?<![\d,])[1-9]\d{0,2},\d{3}(?!\d)")


class Table(NamedTuple):
    """Numbers, with the names of their columns and the labels of their rows if the file has any."""

    values: Array | sparse.sparray
    names: Sequence[str] = ()
    labels: Sequence[str] = ()
    left_out: Sequence[str] = ()


class Flag(NamedTuple):
    """The user's word on a header or an index. It binds one file, and is an offer to the others."""

    said: bool | None = None
    binds: bool = False

    def options(self, evident: bool, possible: bool) -> list[int]:
        """How many rows or columns may be labels."""
        if self.binds and self.said is not None:
            return [int(self.said)]
        if evident:
            return [1]
        return [0, 1] if (possible if self.said is None else self.said) else [0]


def readings(path: Path, vector: bool, header: Flag, index: Flag) -> list[Table]:
    """Every way to read the file, the most literal first."""
    content = path.read_bytes()
    text = content.decode(json.detect_encoding(content), "replace")  # by the byte-order mark
    if "\0" in text:
        raise InputError(f"{path} is not text; save it as .csv, .npy, .npz, .mat or .mtx")
    numbered = enumerate(text.replace("\N{MINUS SIGN}", "-").splitlines(), 1)
    lines = {number: line for number, line in numbered if not SKIPPED.match(line)}
    if not lines:
        raise InputError(f"{path} is empty")
    found: list[Table] = []
    errors = []
    for separator in _separators(list(lines.values()), vector):
        try:
            found += _tables(_tidied(lines, separator), separator, header, index)
        except (ValueError, csv.Error) as error:
            errors.append(str(error).rpartition("C error: ")[2].strip())
    if not found:
        raise InputError(f"{path}, {errors[0]}")
    return found


def _separators(lines: list[str], vector: bool) -> list[str]:
    last = re.sub(r'"[^"]*"', "0", lines[-1])
    if found := [separator for separator in ";\t|" if separator in last]:
        return found[:1]
    if not any("," in line for line in lines[-2:]):
        return [" "]
    if re.search(r"\d +[-+]?\d", last):  # between numbers with decimal commas, or in a time stamp
        return [" ", ","]
    # "2,5" is two entries or one, unless two names head it. "-0,5" and "2,05" suggest one.
    paired = re.search(r"(?<!\d),\S|,[^\d\s]", next(line for line in lines if "," in line))
    single = vector or "," not in lines[0] or any(map(DECIMAL_COMMA.fullmatch, lines))
    return [",", "\t"] if single and not paired else [","]


def _tidied(lines: dict[int, str], separator: str) -> dict[int, str]:
    """Commas inside cells are decimal, unless there are points too or they may group thousands."""
    lines = {number: line.lstrip(" ").rstrip(separator + " ") for number, line in lines.items()}
    if separator == "," or "," not in (body := "\n".join(lines.values())):
        return lines
    grouping = separator != ";" and not re.search(r"\d,\d", THOUSANDS.sub("", body))
    if grouping or DECIMAL_POINT.search(body):
        return lines
    return {number: re.sub(r",(?=\d)", ".", line) for number, line in lines.items()}


def _tables(lines: dict[int, str], separator: str, header: Flag, index: Flag) -> list[Table]:
    headings, first, cells = _parsed(lines, separator)
    top, width = cells.index[0], len(first)
    quoted = lines[top][0] == '"' != lines[top][-1]  # R's row names
    if headings and len(headings[-1]) > width > 1:
        raise InputError(f"line {top}: {width} cells, under {len(headings[-1])} column names")
    # A title is a lone cell, or stands apart from a table of another width.
    if top - 1 in lines:
        headings = [row for row in headings if quoted or len(row) >= min(width, 2)]
    else:
        headings = [row for row in headings if len(row) == width > 1]
    # Names differ from one another more than units or groups do.
    named = max(headings[::-1], key=lambda row: (len(row) <= width, len({*row} - {""})), default=[])
    if named and header == Flag(False, binds=True):
        raise InputError(f"{named[-1][:30]!r} is not a number, and --no-header makes it data")

    values = _numbers(cells)
    labels = list(cells[0].str.strip())
    skip = int(not first[0] or bool(NAME.match(first[0])))  # the corner, above an index
    corner = bool(INDEX_NAME.fullmatch(first[0])) and "".join(first[1:]).isdecimal()
    numbered = _may_be_labels(first[skip:], values[1:, skip:])
    found, problems = [], []
    for down in [0] if named else header.options(corner, numbered):
        names = first if down else named
        announced = len(names) == width and bool(INDEX_NAME.fullmatch(names[0]))
        evident = width > 1 and (quoted or announced or all(map(NAME.match, labels[down:])))
        for across in index.options(evident, _may_be_labels(labels[down:], values[down:, 1:])):
            kept = np.ascontiguousarray(values[down:, across:])  # rounds as an .npy file would
            if problem := _problem(cells.iloc[down:, across:], kept):
                problems.append(problem)
                continue
            above = names[across - width :] if width - across <= len(names) <= width else []
            left_out = [f"line {n}" for n in lines if n < top + down] + ["column 1"] * across
            found.append(Table(kept, above, labels[down:] if across else [], left_out))
    if not found:
        raise InputError(problems[0])
    return found


def _parsed(lines: dict[int, str], separator: str) -> tuple[list[Row], Row, "DataFrame"]:
    """The rows of text at the top, the row after them, and all from that row on, by line number."""
    import pandas as pd

    rows = csv.reader(lines.values(), delimiter=separator, skipinitialspace=True)
    headings, numbers, start = [], list(lines), 0
    for row in rows:
        first = [cell.strip() for cell in row]
        if not all(NAME.match(cell) for cell in first if cell):
            break
        headings.append(first)
        start = rows.line_num
    else:
        raise InputError(f"line {numbers[-1]}: {lines[numbers[-1]][:30]!r} has no numbers")
    # Skipped lines stay as empty ones, so that pandas' messages count as an editor does.
    body = (lines.get(n, "") if n >= numbers[start] else "" for n in range(1, numbers[-1] + 1))
    file = io.BytesIO("\n".join(body).encode())
    dialect = {"sep": separator, "skipinitialspace": True, "na_filter": False}
    cells = pd.read_csv(file, header=None, dtype={0: str}, low_memory=False, **dialect)
    return headings, first, cells.set_axis(numbers[start:][: len(cells)])


def _numbers(cells: "DataFrame") -> Array:
    text, numbers = cells.select_dtypes(exclude=["number", "bool"]), cells.copy(deep=False)
    numbers[text.columns] = text.map(_number)
    return numbers.to_numpy(float)


def _number(cell: str | int) -> float:
    """NaN if it is none. True and False are 1 and 0."""
    text = str(cell).strip().lower()
    try:
        return float({"true": 1, "false": 0}.get(text, text.replace("_", " ")))
    except ValueError:
        return math.nan


def _problem(cells: "DataFrame", values: Array) -> str:
    """Why these cells are not all numbers, or nothing if they are."""
    if not values.size:
        return "no numbers are left beside the labels"
    if (finite := np.isfinite(values)).all():
        return ""
    row, column = np.unravel_index(finite.argmin(), finite.shape)
    cell = str(cells.iat[row, column]).strip()
    cause = f"{cell[:30]!r} is not a finite number" if cell else "the cell is empty"
    if re.search(r"\d[,.'\s]\d{3}", cell):
        cause += "; write numbers without thousands separators"
    return f"line {cells.index[row]}, column {cells.columns[column] + 1}: {cause}"


def _may_be_labels(cells: Sequence[str], others: Array) -> bool:
    """Whole numbers that count up, or that differ and stand beside fractions."""
    if not (cells and others.size and all(cell.isdecimal() for cell in cells)):
        return False
    labels, size = [int(cell) for cell in cells], len(cells)
    if labels == list(range(labels[0], labels[0] + size)) and (size > 2 or labels[0] == 0):
        return size > 1 or others.shape[1] == 1
    return len(set(labels)) == size > 3 and bool((np.modf(others)[0] != 0).any())
