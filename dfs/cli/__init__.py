"""The ``dfs`` command. Its modules import the library inside their functions, so that ``--help`` is quick."""

import atexit
import gc
import os
import signal
import sys
import threading
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import NoReturn

import click

from dfs import __version__
from dfs.cli.apply import apply
from dfs.cli.drift import drift
from dfs.cli.evaluate import evaluate
from dfs.cli.rank import rank
from dfs.cli.select import select
from dfs.cli.terminal import show_warning
from dfs.errors import ClusterError, InputError, printable, without_secrets

_SECONDS_TO_LEAVE = 2


class _Commands(click.Group):
    """Click would keep the last value of a repeated flag, and drop the others without a word."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None:
            # Any other mistake is left for the real parse to report.
            trial = click.Context(command, ctx, name, resilient_parsing=True)
            _, _, used = command.make_parser(trial).parse_args(list(rest))
            for flag, times in Counter(used).items():
                if times > 1 and not flag.multiple:
                    spellings = " or ".join([*flag.opts, *flag.secondary_opts])
                    raise click.UsageError(f"{spellings} is given {times} times. Give it once.")
        return name, command, rest


@click.group(
    cls=_Commands,
    commands=[select, rank, apply, evaluate, drift],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="dfs")
def cli() -> None:
    """Pick the features worth keeping in a labelled data set."""


def main(args: Sequence[str] | None = None) -> NoReturn:
    if args is None:  # This is a process of its own, which a batch system stops with SIGTERM.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        _collect_less_garbage()
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_warning
            warnings.filterwarnings("ignore", "Sending large graph")  # Dask's advice is for programmers
            status = cli.main(args, "dfs", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        status = 2
    except (click.ClickException, InputError, OSError, ClusterError) as error:
        message = error.format_message() if isinstance(error, click.ClickException) else without_secrets(str(error))
        click.echo(f"dfs: error: {printable(' '.join(line.strip() for line in message.splitlines()))}", err=True)
        status = 1 if isinstance(error, ClusterError) else 2
    except click.Abort:
        status = 130
        if args is None:  # Python would wait for every task that is still running on a thread
            deadline = threading.Timer(_SECONDS_TO_LEAVE, os._exit, [status])
            deadline.daemon = True
            deadline.start()
    sys.exit(status or 0)


def _collect_less_garbage() -> None:
    """Python would search all objects of our libraries for cycles, time and again as they load, and as it ends.

    That finds next to nothing, and takes a third of a short command. Young objects are still collected as usual.
    """
    young, older, oldest = gc.get_threshold()
    gc.set_threshold(young, older, 50 * oldest)
    atexit.register(gc.freeze)
