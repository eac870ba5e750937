import asyncio
import socket

import pytest

from queuespec.conformance.crashtest.listener import HOST, Listener


@pytest.mark.parametrize("turns", range(6))
def test_a_client_that_connects_just_as_the_port_is_shut_is_cut_off(turns):
    async def connect_and_read():
        errors = []
        listener = Listener(lambda connection: connection.reader.read(), errors.append)
        await listener.listen()
        with socket.create_connection((HOST, listener.port)) as client:
            client.setblocking(False)
            for _ in range(turns):
                await asyncio.sleep(0)
            listener.refuse()
            try:
                return await asyncio.wait_for(asyncio.get_running_loop().sock_recv(client, 1), 5), errors
            except ConnectionResetError:
                return b"", errors
            finally:
                listener.close()

    assert asyncio.run(connect_and_read()) == (b"", [])
