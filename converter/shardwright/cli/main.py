"""The `shardwright` command: finds the subcommand, and turns failures into exit statuses."""

import os
import pkgutil
import signal
import sys
from importlib import import_module

import click

from shardwright._version import __version__
from shardwright.cli import commands
from shardwright.cli.interrupts import Interrupted, signals_as_interrupts
from shardwright.cli.supervisor import supervise
from shardwright.cluster.tuning import keep_freed_memory, spare_the_collector
from shardwright.model.findings import DataError, UsageError


class _Commands(click.Group):
    """Each module in `cli/commands/` is a command, and holds it under the name `command`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> None:
        from shardwright.cli import output
        from shardwright.storage import io_finding

        try:
            super().invoke(ctx)
        except UsageError as error:
            output.show_usage_error(error)
            ctx.exit(2)
        except DataError as error:
            output.show_failure(error)
            ctx.exit(1)
        except BrokenPipeError:
            raise
        except OSError as error:
            output.show_failure(DataError([io_finding(error)]))
            ctx.exit(1)
        except KeyboardInterrupt as interrupt:
            for note in getattr(interrupt, "__notes__", ()):
                output.tell(note)
            output.tell("Stopped. Run the same command to go on.")
            ctx.exit(128 + (interrupt.number if isinstance(interrupt, Interrupted) else signal.SIGINT))


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110, "show_default": True},
)
@click.version_option(__version__, prog_name="shardwright")
def shardwright() -> None:
    """Turn 3D datasets into training shards, prove them right, and look inside them.

    Exit status: 0 done, 1 a problem in the data, 2 a wrong call.
    """


def main() -> None:
    # Dask gives every core a task; a BLAS pool of its own would only cost start-up time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    keep_freed_memory()
    spare_the_collector()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    supervise(sys.argv[1:])
    with signals_as_interrupts():
        shardwright(prog_name="shardwright")
