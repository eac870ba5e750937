import pytest
from tiny_queue import Tiny

from queuespec.conformance import AdapterError, check


def test_a_handler_that_stalls_the_adapter_is_the_adapter_s_mistake():
    class Stalling(Tiny):
        async def add(self, job):
            self.handle(job)

    with pytest.raises(AdapterError, match="A handler is being held"):
        check(Stalling)
