"""theory check"""

import sys
from pathlib import Path
from typing import Any

import click

import theory as th
from theory.cli import options, problem_options


@click.command(epilog=problem_options.FORMATS)
@click.argument("files", nargs=-1, metavar="A [Y] X")
@problem_options.problem
@problem_options.tol(1e-6)
@options.digits
@options.plot
@options.as_json
def check(files: tuple[str, ...], plot: Path | None, as_json: bool, **how: Any) -> None:
    """Check whether x minimises sum loss(y, Ax)/gamma + sum J(x_i).

    With --intercept, an x that does not hold one is given the best. The exit status is 0 if x is
    optimal or, for a nonconvex problem, stationary; otherwise it is 1.
    """
    given = problem_options.arguments(("A", "y", "x"), files, how)
    if len(x := given["x"]) > given["A"].shape[1]:
        given.update(x=x[:-1], intercept=x[-1])
    certificate = th.certify(**given, digits=how["digits"])
    options.report(certificate, as_json, plot)
    if not certificate.success:
        sys.exit(1)
