import re
from pathlib import Path

import click

import theory as th
from theory.cli import options


# A formula may start with a minus sign, and must not be taken for an option.
@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("formula")
@click.option("--loss", is_flag=True, help="A name is that of a loss.")
@options.parameters
@click.option("--latex", is_flag=True, help="Print LaTeX instead of text.")
@options.plot
@options.as_json
def prox(
    formula: str,
    loss: bool,
    parameters: tuple[str, ...],
    latex: bool,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Derive the prox of a penalty or a loss.

    FORMULA is a penalty in x, such as "abs(x) + x^2/4", a loss in y and z, or a name, such as scad.
    For a loss, --set y=2 fixes the response.
    """
    if formula == "-h":
        click.echo(click.get_current_context().get_help())
        return
    values = options.parameter_values(parameters)
    if loss or set(re.findall(r"[A-Za-z_]+", formula)).difference(values) & {"x", "z"} == {"z"}:
        y = values.pop("y", None)
        derivation = th.Loss(formula, **values).derivation(y)
    else:
        derivation = th.Penalty(formula, **values).derivation()
    options.report(derivation, as_json, plot, derivation.latex() if latex else None)
