"""One list of parameters, shared out among several formulas."""

import re
from collections.abc import Mapping
from typing import TypeVar

from theory.base.errors import InputError
from theory.symbolic.language import CHANNEL, LOSS, PENALTY
from theory.symbolic.typography import as_python

VOCABULARIES = {vocabulary.kind: vocabulary for vocabulary in (LOSS, PENALTY, CHANNEL)}

T = TypeVar("T")


def by_formula(parameters: Mapping[str, T], **formulas: object) -> dict[str, dict[str, T]]:
    """For each kind of formula, the parameters that it has or whose prefix names it.

    The keywords are `loss`, `penalty` and `channel`; None stands for no formula.
    """
    words = {kind: _words(kind, str(text)) for kind, text in formulas.items() if text is not None}
    values = {kind: dict[str, T]() for kind in VOCABULARIES}
    for key, value in parameters.items():
        prefix, _, name = key.rpartition(".")
        kinds = [
            kind
            for kind in words
            if kind == prefix or (not prefix and as_python(name) in words[kind])
        ]
        if len(kinds) > 1:
            spelled = " or ".join(f"{kind}.{name}" for kind in kinds)
            raise InputError(f"more than one formula has {name}; write {spelled}")
        if not kinds:
            places = " or ".join(f"the {kind} {formulas[kind]}" for kind in words)
            raise InputError(f"there is no parameter called {key!r} in {places}")
        values[kinds[0]][name] = value
    return values


def _words(kind: str, formula: str) -> set[str]:
    vocabulary = VOCABULARIES[kind]
    text, _ = vocabulary.named.get(vocabulary.name_of(formula) or "", (formula, {}))
    return set(re.findall(r"\w+", as_python(text)))
