import signal
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import click

import theory as th
from theory.base.errors import InputError
from theory.cli import options


@click.command()
@click.argument("config", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--store",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the trials, table.csv and plot.png. A rerun resumes from it.",
)
@click.option("--dask", metavar="ADDRESS", help="Run on the Dask scheduler at this address.")
@click.option("--workers", type=click.IntRange(min=1), help="Local processes. [default: all cores]")
@options.plot
@options.as_json
def sweep(
    config: Path,
    store: Path,
    dask: str | None,
    workers: int | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Run trials over a grid that a TOML file describes."""
    from theory.studies.configuration import load

    content = load(config)
    # Ending by an exception lets the workers be stopped and their resources be freed.
    usual = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    click.get_current_context().call_on_close(lambda: signal.signal(signal.SIGTERM, usual))
    with _cluster(dask) if dask else nullcontext(workers) as executor:
        result = th.sweep(content, store, executor)
    result.to_csv(store / "table.csv")
    result.plot(store / "plot.png")
    options.report(result, as_json, plot)
    if not as_json:
        click.echo(f"wrote {store / 'table.csv'} and {store / 'plot.png'}")


def _cluster(address: str) -> AbstractContextManager[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--dask needs the dask extra: pip install '.[dask]'") from None
    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
