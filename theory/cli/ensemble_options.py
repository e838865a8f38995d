"""The options that describe an algorithm on a random model."""

from typing import Any

import click

import theory as th
from theory.cli import options

signal = click.option(
    "--signal",
    default="gaussian",
    show_default=True,
    help="The non-zero entries: gaussian, signs, ones, half-normal or laplace.",
)
algorithm = options.together(
    click.option(
        "--algorithm",
        default="amp",
        show_default=True,
        help="amp, vamp, bp, ista, fista, admm or chambolle-pock.",
    ),
    options.penalty,
    click.option("--gamma", type=float, help="0, the default, means Ax = y."),
    click.option("--schedule", help="stable (the default), bp, fixed, proportional or matched."),
    click.option("--lam0", type=float, help="The first threshold."),
    click.option("--kappa", type=float, help="The threshold over the noise, held constant."),
    click.option("--rho", type=float, help="For admm; left out, it tunes itself."),
)
experiment = options.together(
    algorithm,
    click.option("--density", type=float, required=True, help="The fraction of non-zero entries."),
    signal,
    click.option("--alpha", type=float, required=True, help="Measurements per unknown, M/N."),
    click.option("--noise-var", type=float, default=0.0, help="The variance of the noise."),
    click.option(
        "--ensemble", help="gaussian (the default), rademacher, sparse, dct or rotational."
    ),
    click.option("--condition", type=float, help="The condition number of a rotational matrix."),
    click.option("--fill", type=float, help="The fraction of a sparse matrix that is not zero."),
    click.option("--steps", type=int, default=30, show_default=True),
)


def make_method(given: dict[str, Any], prior: "th.Prior", **more: Any) -> Any:
    from theory.studies import recipes

    names = "gamma", "schedule", "lam0", "kappa", "rho"
    settings = {name: given[name] for name in names if given[name] is not None}
    parameters = options.parameter_values(given["parameters"])
    return recipes.make_method(
        given["algorithm"], given["penalty"], parameters, prior, **settings, **more
    )


def make_model(given: dict[str, Any]) -> "th.Model":
    from theory.studies import recipes

    prior = recipes.make_prior(given["density"], given["signal"])
    names = "alpha", "noise_var", "ensemble", "condition", "fill"
    return th.Model(prior, **{name: given[name] for name in names})


def echo(method: Any) -> str:
    """The penalty as it was understood."""
    denoiser = method.penalty
    return f"J(x) = {denoiser.formula}" if isinstance(denoiser, th.Penalty) else str(denoiser)
