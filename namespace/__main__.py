"""`python -m queuespec`."""

from importlib import import_module

import_module("queuespec.cli").main()
