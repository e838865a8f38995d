"""What `solve` and `check` share: a problem in files, and the weight of its penalty."""

from collections.abc import Sequence
from typing import Any

import click

import theory as th
from theory.cli import options

FORMATS = """Files are .npy, .npz, .mat, .mtx or text. FILE:NAME picks a variable of an .npz or .mat
file; by default it is the only one, or the one called A, y or x."""

files = options.together(click.argument("a_file"), click.argument("y_file"))
problem = options.together(
    options.penalty,
    options.gamma,
    click.option(
        "--convention",
        type=click.Choice(["sklearn", "no-half"], case_sensitive=False),
        help="Take --gamma as scikit-learn's alpha, or as the weight beside |y - Ax|^2.",
    ),
    click.option("--lam", type=float, help="The value of a lam in the penalty's formula."),
    click.option("--header/--no-header", default=None, help="A's first row is names, or data."),
    click.option("--index/--no-index", default=None, help="A's first column is labels, or data."),
)


def tol(default: float) -> options.Decorator:
    return click.option(
        "--tol", type=float, default=default, show_default=True, help="Relative KKT residual."
    )


def arguments(
    sources: Sequence[str],
    penalty: str,
    parameters: Sequence[str],
    gamma: float,
    convention: str | None,
    header: bool | None,
    index: bool | None,
    **others: Any,
) -> dict[str, Any]:
    """The keyword arguments of `th.solve` or `th.certify` that the command line describes."""
    from theory.io.files import ROLES, read_problem

    J = options.make_penalty(penalty, parameters)
    tables = read_problem(sources, header, index, lambda note: click.echo(note, err=True))
    arrays = [table.values for table in tables]
    if convention:
        gamma = th.Convention(convention, arrays[0].shape).gamma(gamma)
    return {**dict(zip(ROLES, arrays, strict=False)), "penalty": J, "gamma": gamma, **others}
