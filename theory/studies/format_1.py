"""A configuration as format 1 of the store spelled it. The spellings here are frozen."""

import re
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from theory.base.results import plain
from theory.studies.description import attributes, described, prior_label

_PASSING = {"denoiser": None, "gamma": 0.0, "schedule": None}
_DESCENT = {"penalty": None, "gamma": 0.0, "step_size": None}
_ADMM = {
    **{"rho": None, "adaptive": None, "relaxation": None, "accelerated": False, "order": None},
    **{"seed": 0, "penalty": None, "gamma": 0.0, "linearised": False},
}
# By public name: the fields in their order, each with its default.
_FIELDS: dict[str, dict[str, Any]] = {
    "AMP": _PASSING | {"onsager": True},
    "VAMP": _PASSING | {"frozen": False, "takes_noise_from_model": False},
    "RelaxedBP": _PASSING,
    "ISTA": _DESCENT,
    "FISTA": _DESCENT | {"restart": False},
    "ADMM": _ADMM,
    "UnrolledADMM": _ADMM,
    "ChambollePock": {"penalty": None, "gamma": 0.0, "tau": None, "lam": None},
    "Model": {"prior": None, "alpha": None, "noise_var": 0.0, "ensemble": None},
    "sparse": {"fill": 0.1},
    "rotational": {"condition": None, "spectrum": None},
    **dict.fromkeys(["gaussian", "rademacher", "dct"], {}),
}


def spelled(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): spelled(item) for key, item in value.items()}
    if isinstance(value, list | tuple):  # a NamedTuple too, without its name
        return list(map(spelled, value))
    if text := _of_ours(value):
        return text
    written = plain(value)
    return _respelled(written, value, set()) if isinstance(written, str) else written


def comparable(spelling: Any) -> Any:
    """Without what varied from one run of a call to the next, or with the version of NumPy."""
    if isinstance(spelling, dict):
        return {key: comparable(item) for key, item in spelling.items()}
    if isinstance(spelling, list):
        return list(map(comparable, spelling))
    accidents = r" at 0x[0-9a-fA-F]+|np\.\w+\(([^()]*)\)"
    return re.sub(accidents, r"\1", spelling) if isinstance(spelling, str) else spelling


def _respelled(text: str, value: object, seen: set[int]) -> str:
    """A user's own text for `value`, with the package's objects in it spelled as they were."""
    if ours := _of_ours(value):
        return text.replace(repr(value), ours)
    if id(value) in seen or isinstance(value, type | ModuleType):
        return text
    seen.add(id(value))
    held = value if isinstance(value, Mapping) else attributes(value)
    for part in value if isinstance(value, list | tuple) else held.values():
        text = _respelled(text, part, seen)
    return text


def _of_ours(value: object) -> str | None:
    """The text of one of the package's objects, or of a user's subclass that prints like it."""
    printer = next(kind for kind in type(value).__mro__ if "__repr__" in vars(kind))
    bases = [kind for kind in type(value).__mro__ if kind.__module__.startswith("theory.")]
    if printer not in bases:
        return None
    data, held = described(value), attributes(value)
    if type(value) in bases:
        text = _text(data)
    else:
        unprinted = held.keys() - getattr(printer, "__dataclass_fields__", held)
        data = {name: item for name, item in data.items() if name not in unprinted}
        name = bases[0].__name__
        text = _text(data | {"class": name}).replace(name, type(value).__qualname__, 1)
    for part in held.values():  # a user's own schedule or denoiser is still in it as data
        if hasattr(part, "__dict__"):
            text = text.replace(repr(described(part)), str(spelled(part)))
    return text


def _text(data: Any) -> str:
    match data:
        case {"class": "Penalty", "formula": formula, **rest} if rest.keys() <= {"lam"}:
            return f"Penalty({formula!r})" + (f".at({rest['lam']})" if rest else "")
        case {"class": "Bayes", "prior": prior, **rest} if not rest:
            return f"Bayes({_text(prior)})"
        case {"class": "Prior", **rest} if rest.keys() <= {"mixture", "slab"}:
            return prior_label(data)
        case {"class": "Schedule", "schedule": rule, **rest}:
            return {
                "stable": f"Stable(lam0={rest.get('lam0')})",
                "bp": f"BeliefPropagation(lam0={rest.get('lam0')})",
                "matched": "TiedToNoise(kappa=1.0, power=2)",
                "proportional": f"TiedToNoise(kappa={rest.get('kappa')}, power=1)",
            }.get(str(rule), f"Given(values={_text(rule)})")
        case {"class": name, **given} if name in _FIELDS:
            fields = _FIELDS[name] | (
                _passing(name, given) if "schedule" in _FIELDS[name] else given
            )
            if fields.get("adaptive", False) is None:
                fields["adaptive"] = fields["rho"] is None
            name = "DCT" if name == "dct" else name[0].upper() + name[1:]
            return f"{name}({', '.join(f'{key}={_text(item)}' for key, item in fields.items())})"
    return repr(tuple(data) if isinstance(data, list) else data)


def _passing(name: str, given: dict[Any, Any]) -> dict[str, Any]:
    """The fields of a message-passing method, from its arguments."""
    bayes = given["penalty"]["class"] == "Bayes"
    usual = "bp" if bayes or name == "RelaxedBP" else "stable"
    rule = given.get("schedule", "matched" if bayes and name == "AMP" else usual)
    if not isinstance(rule, dict):
        numbers = {key: given.pop(key, None) for key in ("lam0", "kappa")}
        rule = [given["frozen"]] if "frozen" in given else rule
        rule = {"class": "Schedule", "schedule": rule, **numbers}
    given["denoiser"], given["schedule"] = given.pop("penalty"), rule
    if name == "VAMP":
        given["frozen"] = "frozen" in given
        given["takes_noise_from_model"] = bayes and "gamma" not in given
    return given
