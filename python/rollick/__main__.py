"""The `rollick` command, with Gymnasium's environments beside the native ones."""

import contextlib
import os
import signal
import sys

from rollick import _core
from rollick._envs import Environments


def main() -> int:
    # Python would not notice Ctrl-C while the core runs. Training installs a handler of its own.
    signal.signal(signal.SIGINT, signal.SIG_DFL)

    environments = Environments(import_folder=os.getcwd())
    # Whatever an environment prints must stay out of the command's own output.
    with contextlib.redirect_stdout(sys.stderr), contextlib.closing(environments):
        return _core.run_command(sys.argv, environments)


if __name__ == "__main__":
    sys.exit(main())
