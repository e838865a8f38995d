from typing import Any

import click

import theory as th
from theory.cli import ensemble_options, options


@click.command()
@ensemble_options.experiment
@click.option("--fixed-points", is_flag=True, help="List every fixed point instead.")
@options.digits
@options.plot
@options.as_json
def predict(**given: Any) -> None:
    """Predict the error by state evolution.

    The penalty "bayes" is the posterior mean under the signal's own prior, and the loss
    "bayes" that under the model's own channel.
    """
    model = ensemble_options.make_model(given)
    method = ensemble_options.make_method(given, model.prior, model.channel)
    if given["fixed_points"]:
        if given["digits"]:
            raise click.UsageError("fixed points are found in float64 only; leave --digits out")
        points = th.fixed_points(method, model, overlap=given["overlap"])
        options.report(points, given["as_json"], given["plot"])
        return
    result = th.predict(method, model, given["steps"], given["digits"], overlap=given["overlap"])
    if result.has_trajectory and not given["as_json"]:
        click.echo(f"{ensemble_options.echo(method, model.channel)}\nstep  mse           lam")
        for step, (mse, lam) in enumerate(zip(result.mse, result.lam, strict=True)):
            click.echo(f"{step:4}  {float(mse):<12.6g}  {float(lam):.6g}")
    options.report(result, given["as_json"], given["plot"])
