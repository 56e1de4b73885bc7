"""How a job's process is started, here or on a cluster's worker."""

import os
import sys


def launch_command() -> list[str]:
    """Starts the command line again, finding the same modules as this process."""
    path = [os.path.abspath(folder) for folder in sys.path]
    imports = f"import sys; sys.path[:] = {path!a}; from rollick.__main__ import main"
    return [sys.executable, "-c", f"{imports}; sys.exit(main())"]
