"""A TCP proxy on loopback, which makes a test's own server fall silent or move."""

import asyncio
import contextlib
import threading
from urllib.parse import urlsplit

HOST = "127.0.0.1"


class Proxy:
    """`with Proxy(server.port) as proxy:` forwards `proxy.port` to that port.

    A silent connection is never closed, and what is sent on it is dropped, as by a firewall. `recover` does
    not revive it: only new connections work again. The exception is `pause`, which loses nothing.
    """

    def __init__(self, upstream, port=0):
        self.port = port
        self.accepted = 0
        self._upstream = upstream
        self._answering = True
        self._flowing = asyncio.Event()
        self._flowing.set()
        self._open = set()
        self._silent = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="proxy", daemon=True)

    def __enter__(self):
        self._thread.start()
        self._server = self._run(asyncio.start_server(self._serve, HOST, self.port))
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    def __exit__(self, *_):
        self._run(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def url(self, direct):
        """Returns a URL of the server with the proxy's port in it."""
        parts = urlsplit(direct)
        return parts._replace(netloc=f"{parts.netloc.rpartition(':')[0]}:{self.port}").geturl()

    def silence(self):
        """Accepts new connections and never answers them. The open ones fall silent too."""
        self._answering = False
        self.black_hole()

    def black_hole(self):
        """Makes the open connections fall silent. New ones are not affected."""
        self._call(lambda: self._silent.update(self._open))

    def pause(self):
        """Holds back all bytes until `recover`, as if the server were stopped by SIGSTOP."""
        self._call(self._flowing.clear)

    def switch(self, upstream):
        """Sends new connections to another port. The open ones stay where they are, as after a failover."""
        self._upstream = upstream

    def cut(self):
        """Closes the open connections at both ends, also the silent ones."""
        self._call(self._abort)

    def recover(self):
        """Ends `silence` and `pause`."""
        self._answering = True
        self._call(self._flowing.set)

    async def _serve(self, from_client, client):
        self.accepted += 1
        self._open.add(client)
        server = None
        try:
            if not self._answering:
                self._silent.add(client)
                await self._forward(from_client, None, client)
                return
            from_server, server = await asyncio.open_connection(HOST, self._upstream)
            self._open.add(server)
            await asyncio.gather(
                self._forward(from_client, server, client), self._forward(from_server, client, client)
            )
        except (OSError, asyncio.CancelledError):
            pass
        finally:
            for writer in filter(None, (client, server)):
                writer.close()
                self._open.discard(writer)
                self._silent.discard(writer)

    async def _forward(self, reader, writer, client):
        with contextlib.suppress(OSError):
            while data := await reader.read(1 << 16):
                await self._flowing.wait()
                if client not in self._silent:
                    writer.write(data)
                    await writer.drain()
        await self._flowing.wait()
        if client not in self._silent:
            writer.close()

    def _abort(self):
        for writer in self._open:
            writer.transport.abort()

    async def _close(self):
        self._server.close()
        self._abort()
        self._flowing.set()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def _call(self, function):
        async def call():
            function()

        self._run(call())
