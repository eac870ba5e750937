"""Serving an adapter class from a process of its own: `python -m queuespec.conformance.project.serve_class CLASS`.

A process holds one module of each name, so two adapters that share one could be given each other's queue.
"""

import sys
from contextlib import redirect_stdout
from pathlib import Path

from ..errors import InputError
from ..kit import serve
from .loading import load_adapter

if __name__ == "__main__":
    try:
        with redirect_stdout(sys.stderr):
            adapter = load_adapter(sys.argv[1], Path())
    except InputError as error:
        sys.exit(str(error))
    serve(adapter)
