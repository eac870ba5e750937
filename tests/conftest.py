import pytest

from queuespec.conformance.generators.tours import Planner


@pytest.fixture
def pairs_only(monkeypatch):
    """For a test that needs a whole check, but not the tours beyond the pairs, which take most of its time."""
    monkeypatch.setattr(Planner, "further_tours", lambda self: iter(()))
