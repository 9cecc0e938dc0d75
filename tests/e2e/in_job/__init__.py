"""Programs that tests run as jobs. Their own assertions decide their exit status."""

import sys
from pathlib import Path

FOLDER = Path(__file__).parent


def command(module, *arguments):
    return [sys.executable, "-S", "-B", FOLDER / f"{module}.py", *arguments]


ROUTES = [(route, stream) for route in ("dlsym", "cuGetProcAddress", "cuGetProcAddress_v2")
          for stream in ("legacy", "per-thread")]
