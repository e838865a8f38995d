from typing import Any

import click

import theory as th
from theory.cli import ensemble_options, options


@click.command()
@ensemble_options.algorithm
@click.option(
    "--density",
    type=float,
    multiple=True,
    help="The fraction of non-zero entries; repeat it for several. [default: 0.05 to 0.95]",
)
@ensemble_options.signal
@ensemble_options.channel
@click.option(
    "--line",
    default="reached",
    show_default=True,
    help="reached: from x = 0, or from a small overlap on an even channel; stable: where exact "
    "recovery is locally stable; information: where any estimator can recover.",
)
@click.option("--alpha", type=float, help="Also say whether this alpha is above the boundary.")
@options.digits
@options.plot
@options.as_json
def boundary(**given: Any) -> None:
    """Find the least alpha for exact recovery."""
    from theory.base import inputs
    from theory.base.progress import progress_bar
    from theory.studies.boundary import Boundary
    from theory.studies.recipes import make_prior

    alpha = None if given["alpha"] is None else inputs.positive("alpha", given["alpha"])
    densities = sorted(given["density"]) or [k / 20 for k in range(1, 20)]
    priors = [
        make_prior(density, given["signal"], given["signal_variance"]) for density in densities
    ]
    channel = ensemble_options.make_channel(given)
    methods = [ensemble_options.make_method(given, prior, channel) for prior in priors]
    cases = progress_bar(list(zip(methods, priors, strict=True)))
    alphas = [
        th.critical_alpha(m, prior, given["digits"], given["line"], channel=channel)
        for m, prior in cases
    ]
    if not given["as_json"] and isinstance(getattr(methods[0], "penalty", None), th.Penalty):
        click.echo(ensemble_options.echo(methods[0], channel))
    options.report(Boundary(densities, alphas), given["as_json"], given["plot"])
    if alpha is not None and not given["as_json"]:
        recovered = [
            f"{d:g}" for d, critical in zip(densities, alphas, strict=True) if alpha > critical
        ]
        click.echo(f"alpha = {alpha:g} recovers these densities: {', '.join(recovered) or 'none'}")
