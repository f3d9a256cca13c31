"""The ``salib-kernel`` command. Results go to standard output, and messages to standard error."""

import io
import os
import sys
import threading
import warnings
from collections.abc import Sequence
from importlib import import_module

from salib_kernel.cli.arguments import build_parser
from salib_kernel.errors import InputError, SensitivityWarning
lazy from salib_kernel.cli.messages import print_message, replace_options_with_flags

__all__ = ["main"]

EXIT_SUCCESS = 0
EXIT_FAILURE = 1
# The status that argparse uses for invalid arguments.
EXIT_INPUT_ERROR = 2
# The statuses that a shell reports for SIGINT and SIGPIPE.
EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141

# The module of each command. It is imported on demand, which keeps --help fast. Its function
# `run_command(args, argv)` returns an exit status, or None for success.
_COMMAND_MODULES = frozendict(
    analyze="analyze", decide="decide", next="next_runs", verify="verify", demo="demo"
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, by default that of the process, and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    args = build_parser().parse_args(arguments or ["--help"])

    try:
        # The commands print the cautions that the result records, so warnings would repeat them.
        with warnings.catch_warnings(action="ignore", category=SensitivityWarning):
            module = import_module(f"{__name__}.{_COMMAND_MODULES[args.command]}")
            status = module.run_command(args, arguments)
        sys.stdout.flush()
    except InputError as error:
        print_message("error", replace_options_with_flags(str(error)))
        return EXIT_INPUT_ERROR
    except MemoryError:
        print_message(
            "error", "Out of memory. Use fewer rows, inputs or outputs, or a lower --max-order."
        )
        return EXIT_FAILURE
    except KeyboardInterrupt:
        if argv is None and threading.active_count() > 1:
            os._exit(EXIT_INTERRUPTED)  # A normal exit would wait for the running fits.
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        # Redirect standard output, because flushing it at exit would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_BROKEN_PIPE
    except OSError as error:
        print_message("error", str(error))
        return EXIT_FAILURE
    return status or EXIT_SUCCESS
