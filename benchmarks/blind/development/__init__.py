"""The blind faults that may be studied, and used to improve the checker."""

from . import first, fourth, second, third

FAULTS = [*first.FAULTS, *second.FAULTS, *third.FAULTS, *fourth.FAULTS]
