"""Options and output that the commands share. Nothing heavy is imported until a command runs."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from theory.base.errors import InputError

Decorator = Callable[[Any], Any]

PLOT_SUFFIXES = (".png", ".pdf", ".svg")


def together(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


class Output(click.Path):
    """A file to write, checked before any work is done."""

    def __init__(self, suffixes: Sequence[str] = ()) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)
        self.suffixes = suffixes

    def convert(self, value: Any, param: Any, ctx: Any) -> Path:
        path = Path(str(super().convert(value, param, ctx)))
        if self.suffixes and path.suffix.lower() not in self.suffixes:
            self.fail(f"{path} must end in one of {', '.join(self.suffixes)}", param, ctx)
        if not path.parent.is_dir():
            self.fail(f"the folder {path.parent} does not exist", param, ctx)
        return path


parameters = click.option(
    "--set", "parameters", multiple=True, metavar="NAME=VALUE", help="A parameter of a formula."
)
penalty = together(
    click.option(
        "--penalty", default="abs(x)", show_default=True, help="A formula in x, or a name."
    ),
    parameters,
)
gamma = click.option("--gamma", type=float, default=0.0, help="0, the default, means Ax = y.")
digits = click.option("--digits", type=int, help="Work to this many digits, in mpmath.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
plot = click.option("--plot", type=Output(PLOT_SUFFIXES), help="Draw the result into this file.")


def parameter_values(parameters: Sequence[str]) -> dict[str, Any]:
    if malformed := [item for item in parameters if "=" not in item]:
        raise InputError(f"--set takes NAME=VALUE, not {malformed[0]!r}")
    return {name.strip(): value for name, value in (item.split("=", 1) for item in parameters)}


def report(result: Any, as_json: bool, plot: Path | None = None, text: str | None = None) -> None:
    """Print a result, or `text` in place of its summary, and draw it if asked."""
    click.echo(result.to_json() if as_json else text or result.summary())
    if plot:
        result.plot(plot)
