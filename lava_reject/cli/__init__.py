"""The `lava-reject` command. Each subcommand is a few lines over the function of the same name."""

import sys
import warnings

from lava_reject.cli.app import app
from lava_reject.cli.process import ending_in_order, outliving_readers
from lava_reject.errors import InputError, RunError


def main() -> None:
    """Exit with 0 when done, 1 when the answer is no, 2 on bad input, and 3 when a run fails."""
    warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}", file=sys.stderr)
    with ending_in_order(), outliving_readers():
        try:
            try:
                app(prog_name="lava-reject")
            finally:
                print(end="", flush=True)  # Here a failure can still be reported.
        except (InputError, OSError) as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(2)
        except MemoryError as error:
            print(f"Error: this machine ran out of memory. {error}".strip(), file=sys.stderr)
            sys.exit(3)
        except RunError as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(3)
