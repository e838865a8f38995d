"""Text cut into cells, as NumPy, pandas, R, MATLAB and Excel write it."""

import csv
import json
import re
from collections.abc import Callable

from theory.base.errors import InputError

Lines = dict[int, str]  # by their number in the file
Tell = Callable[[str], None]

MISSING = r"(?i:n/?a|null|none|<na>)|#N/A|#[A-Z/0]+[!?]"  # Excel's #DIV/0! is no comment
SKIPPED = re.compile(rf'[\s,;]*$|\s*(?:"?sep=.|(?!{MISSING})[#%])')
DECIMAL_POINT = re.compile(r"(?<![\w.])\d+\.\d+(?![\d.])")
DECIMAL_COMMA = re.compile(r"-0,\d+|-?\d+,0\d+")
THOUSANDS = re.compile(r"(?<![\d,])[1-9]\d{0,2},\d{3}(?!\d)")
CUT = "\x1e"  # it would have ended a line, so no cell holds it


def lines_of(content: bytes, tell: Tell) -> Lines:
    text = content.decode(json.detect_encoding(content), "replace")  # by the byte-order mark
    if "\0" in text:
        raise InputError("it is not text; save it as .csv, .xlsx, .npy, .npz, .mat or .mtx")
    every = dict(enumerate(text.replace("\N{MINUS SIGN}", "-").splitlines(), 1))
    lines = {n: line.strip(" ") for n, line in every.items() if not SKIPPED.match(line)}
    if not (top := min(lines, default=0)):
        raise InputError("it is empty")
    if rows := [n for n in every if n > top and n not in lines and re.search(r"\d", every[n])]:
        tell(f"took {len(rows)} line(s) from line {rows[0]} on for comments, not data")
    return lines


def separators(lines: list[str], vector: bool) -> list[str]:
    """Those that may part the cells. With a tab, a line that has none is one cell."""
    last = re.sub(r'"[^"]*"', "0", lines[-1])
    if found := [separator for separator in ";\t|" if separator in last]:
        return found[:1]
    if not any("," in line for line in lines[-2:]):
        return ["\t" if vector and len({*lines[1:]}) == 2 < len(lines[1:]) else " "]  # "not ill"
    if re.search(r"\d +[-+]?\d", last):  # between numbers with decimal commas, or in a time stamp
        return [" ", ","]
    # "2,5" is two entries or one, unless two names head it. "-0,5" and "2,05" suggest one.
    paired = re.search(r"(?<!\d),\S|,[^\d\s]|,$", next(line for line in lines if "," in line))
    single = vector or "," not in lines[0] or any(map(DECIMAL_COMMA.fullmatch, lines))
    return [",", "\t"] if single and not paired else [","]


def cut(lines: Lines, separator: str) -> Lines:
    """The lines without quotes, and with CUT between their cells.

    Commas inside cells are decimal, unless there are points too or they may group thousands.
    """
    texts, numbers = [line.rstrip(separator + " ") for line in lines.values()], list(lines)
    if separator != "," and "," in (body := "\n".join(texts)):
        grouping = separator != ";" and not re.search(r"\d,\d", THOUSANDS.sub("", body))
        if not (grouping or DECIMAL_POINT.search(body)):
            texts = [re.sub(r",(?=\d)", ".", text) for text in texts]
    if separator != " " and not any('"' in text for text in texts):  # much faster
        return {n: row.replace(separator, CUT) for n, row in zip(lines, texts, strict=True) if row}
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        ends = [(reader.line_num, CUT.join(row)) for row in reader if any(row)]
    except csv.Error as error:
        raise InputError(f"line {numbers[reader.line_num - 1]}: {error}") from None
    return {numbers[end - 1]: row for end, row in ends}


def cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.split(CUT)]
