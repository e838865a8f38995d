"""theory solve"""

import sys
import warnings
from pathlib import Path
from typing import Any

import click

import theory as th
from theory.base.errors import InputError
from theory.cli import options, problem_options

SUFFIXES = (".csv", ".txt", ".tsv", ".dat", ".npy", ".npz", ".mat", ".mtx")
SHOWN = 20


@click.command(epilog=problem_options.FORMATS)
@problem_options.files
@problem_options.problem
@problem_options.tol(1e-8)
@click.option("--out", type=options.Output(SUFFIXES), help="Save x, in the format of the suffix.")
@options.plot
@options.as_json
def solve(
    a_file: str, y_file: str, out: Path | None, plot: Path | None, as_json: bool, **how: Any
) -> None:
    """Minimise |y - Ax|^2/(2 gamma) + sum J(x_i), and certify the answer.

    If the certificate rejects it, --out is not written and the exit status is 1.
    """
    from theory.io.files import located, write_vector

    if out and out.resolve() in (located(source)[0].resolve() for source in (a_file, y_file)):
        raise InputError(f"--out {out} would overwrite the data; choose another name")
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # the report says it
        solution = th.solve(**problem_options.arguments([a_file, y_file], **how))
    if out and solution.certificate.stationary:
        write_vector(out, solution.x)
    options.report(solution, as_json, plot)
    if not solution.certificate.stationary:
        sys.exit(1)
    if not out and not as_json:
        (used,) = solution.x.nonzero()
        for i in used[:SHOWN]:
            click.echo(f"x[{i}] = {solution.x[i]:.10g}")
        if len(used) > SHOWN:
            click.echo(f"and {len(used) - SHOWN} more; --out FILE saves them all")
