"""theory denoise"""

import dataclasses
import sys
import warnings
from pathlib import Path
from typing import Any

import click

import theory as th
from theory.cli import options

SUFFIXES = (".png", ".bmp", ".jpg", ".jpeg", ".tif", ".tiff")
IMAGE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _one_of(name: str, *choices: str) -> options.Decorator:
    kind = click.Choice(choices, case_sensitive=False)
    return click.option(name, type=kind, default=choices[0], show_default=True)


@click.command()
@click.argument("source", metavar="IN", type=IMAGE)
@click.argument("target", metavar="OUT", type=options.Output(SUFFIXES))
@click.option("--weight", type=float, required=True, help="For intensities in [0, 1]; try 0.06.")
@_one_of("--penalty", "tv", "quadratic")
@_one_of("--boundary", "reflecting", "periodic")
@click.option("--tol", type=float, default=1e-4, show_default=True, help="Relative duality gap.")
@click.option("--reference", type=IMAGE, help="The clean image, for the PSNR.")
@click.option("--rho", type=float, help="Run plain ADMM with this rho.")
@click.option("--steps", type=int, help="At most this many; with --tol 0, exactly.")
@options.as_json
def denoise(source: Path, target: Path, reference: Path | None, as_json: bool, **how: Any) -> None:
    """Denoise a PNG, BMP, JPEG or TIFF image, at its own depth.

    OUT is written only if the gap reaches --tol; if not, the exit status is 1.
    """
    from theory.io.picture_writing import require_suitable, write_picture
    from theory.io.pictures import read_picture

    if how["penalty"] == "tv" and how["weight"] > 1:
        click.echo("--weight is for intensities in [0, 1]; divide one for 0-255 by 255", err=True)
    picture = read_picture(source)
    require_suitable(target, picture)
    how = {name: value for name, value in how.items() if value is not None}
    if reference is not None:
        how.update(reference=read_picture(reference).pixels, peak=1)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the report says it
        result = th.denoise(picture.pixels, **how)
    if finished := result.converged or not result.tol:
        write_picture(target, dataclasses.replace(picture, pixels=result.image))
    options.report(result, as_json)
    if not finished:
        click.echo(f"{target} was not written; allow more --steps or a larger --tol", err=True)
        sys.exit(1)
