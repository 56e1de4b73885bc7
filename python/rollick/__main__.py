"""The `rollick` command, with Gymnasium's environments beside the native ones."""

import signal
import sys
from contextlib import ExitStack, redirect_stdout

from rollick import _core
from rollick._command import Host


def main() -> int:
    # Python would not notice Ctrl-C while the core runs. Training installs a handler of its own.
    signal.signal(signal.SIGINT, signal.SIG_DFL)

    # Whatever an environment prints must stay out of the command's own output.
    with redirect_stdout(sys.stderr), ExitStack() as stack:
        return _core.run_command(sys.argv, Host(stack))


if __name__ == "__main__":
    sys.exit(main())
