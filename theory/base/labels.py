"""The row and column labels of a pandas table, which must agree where entries are paired."""

from collections.abc import Hashable

from theory.base.errors import InputError

Labels = list[Hashable] | None


def labels_of(table: object, axis: int) -> Labels:
    axes = getattr(table, "axes", ())
    return list(axes[axis]) if axis < len(axes) else None


def require_same_labels(name: str, vector: object, labels: Labels, whose: str) -> None:
    """For a vector that is given flat, as a column or as a row."""
    axes = getattr(vector, "axes", ())
    require_agreement(name, list(max(axes, key=len)) if axes else None, labels, whose)


def require_agreement(name: str, given: Labels, labels: Labels, whose: str) -> None:
    """The labels 0, 1, 2, ... are a mere count, unless the other side has them in another order.

    Nothing is aligned: after `reset_index` on one side, that would pair the wrong entries.
    """
    if given is None or labels is None or len(given) != len(labels) or given == labels:
        return
    if list(range(len(labels))) in (given, labels) and set(given) != set(labels):
        return
    for place, (one, other) in enumerate(zip(given, labels, strict=True)):
        if str(one) != str(other):
            raise InputError(
                f"the labels of {name} disagree with {whose}: at position {place} they are "
                f"{one!r:.40} and {other!r:.40}. Put them in the same order (with .loc), or pass "
                ".to_numpy() to pair them by position"
            )
