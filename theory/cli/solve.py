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
@click.argument("files", nargs=-1, metavar="A [Y]")
@problem_options.problem
@problem_options.tol(1e-8)
@click.option("--out", type=options.Output(SUFFIXES), help="Save x, in the format of the suffix.")
@options.plot
@options.as_json
def solve(
    files: tuple[str, ...], out: Path | None, plot: Path | None, as_json: bool, **how: Any
) -> None:
    """Minimise sum loss(y, Ax)/gamma + sum J(x_i), and certify the answer.

    The default loss is (y - z)^2/2. If the certificate rejects the answer, --out is not written
    and the exit status is 1.
    """
    from theory.io.files import located, write_vector

    if out and out.resolve() in (located(s)[0].resolve() for s in (*files, how["weights"] or "")):
        raise InputError(f"--out {out} would overwrite the data; choose another name")
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # the report says it
        fit = th.solve(**problem_options.arguments(("A", "y"), files, how))
    if out and fit.success:
        names = fit.features if how["target"] else None
        write_vector(out, fit.x, names, fit.intercept if how["intercept"] else None)
    options.report(fit, as_json, plot)
    if not fit.success:
        sys.exit(1)
    if fit.classes is not None and not as_json:
        click.echo(f"A positive score stands for {fit.classes[1]}, not {fit.classes[0]}")
    if not out and not as_json:
        (used,) = fit.x.nonzero()
        for i in used[:SHOWN]:
            click.echo(f"x[{fit.features[i] if fit.features else i}] = {fit.x[i]:.10g}")
        if len(used) > SHOWN:
            click.echo(f"and {len(used) - SHOWN} more; --out FILE saves them all")
