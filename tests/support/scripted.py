"""Loopback servers that do exactly what a test scripts, and record what they receive."""

import re
import socket
import threading
import time
from contextlib import suppress

import h2.config
import h2.connection
import h2.events
import h2.settings

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


class Http1Server:
    """Calls `answer(connection, number)` for each request, and closes if that returns CLOSE.

    `answer` may also be the reply's bytes.
    """

    CLOSE = object()

    def __init__(self, answer=OK, *, close=False, address=("127.0.0.1", 0), tls=None):
        self.answer, self.close, self.tls = answer, close, tls
        self.requests, self.arrivals, self.connections, self.errors = [], [], [], []
        self.lock, self.stopped = threading.Lock(), threading.Event()
        if isinstance(address, str):
            self.listener = socket.create_server(address, family=socket.AF_UNIX)
        else:
            family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
            self.listener = socket.create_server(address, family=family, backlog=512)
            self.listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.port = self.listener.getsockname()[1]
            self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/"
        self.threads = [threading.Thread(target=self._accept)]

    def __enter__(self):
        self.threads[0].start()
        return self

    def __exit__(self, *_):
        self.stopped.set()
        self.listener.shutdown(socket.SHUT_RDWR)
        for thread in self.threads:
            thread.join()
        self.listener.close()
        assert not self.errors

    def record(self, request):
        with self.lock:
            self.requests.append(request)
            self.arrivals.append(time.time())
            return len(self.requests) - 1

    def wait_for(self, count):
        deadline = time.monotonic() + 30
        while len(self.requests) < count:
            assert time.monotonic() < deadline
            time.sleep(0.002)

    def _accept(self):
        with suppress(OSError):
            while True:
                connection, _ = self.listener.accept()
                self.connections.append(connection)
                self.threads.append(threading.Thread(target=self._handle, args=[connection]))
                self.threads[-1].start()

    def _handle(self, connection):
        connection.settimeout(30)
        try:
            if self.tls:
                connection = self.tls.wrap_socket(connection, server_side=True)
            self.serve(connection)
        except OSError:
            pass
        except Exception as error:
            self.errors.append(error)
        finally:
            connection.close()

    def serve(self, connection):
        with connection.makefile("rb") as incoming:
            while head := incoming.readline():
                while not head.endswith(b"\r\n\r\n") and (line := incoming.readline()):
                    head += line
                length = re.search(rb"(?i)content-length: (\d+)", head)
                number = self.record(head + incoming.read(int(length[1]) if length else 0))
                if not callable(self.answer):
                    connection.sendall(self.answer)
                elif self.answer(connection, number) is self.CLOSE:
                    return
                if self.close:
                    return


def after(seconds):
    def answer(connection, _):
        time.sleep(seconds)
        connection.sendall(OK)

    return answer


def never(*_):
    pass


class Http2Peer(h2.connection.H2Connection):
    """The h2 library raises if the client breaks a limit, a window or HPACK."""

    def __init__(self, connection, settings):
        super().__init__(h2.config.H2Configuration(client_side=False, header_encoding="utf-8"))
        self.socket, self.pending, self.bodies, self.last_stream = connection, {}, {}, None
        self.initiate_connection()
        if settings:
            # One SETTINGS frame with everything, enforced once it is acknowledged.
            self.clear_outbound_data_buffer()
            self.change(**settings)

    def change(self, **settings):
        self.update_settings({h2.settings.SettingCodes[name]: v for name, v in settings.items()})

    def reply(self, stream, body=b"ok", status=200, headers=()):
        self.send_headers(stream, [(":status", str(status)), *headers])
        self.bodies[stream] = memoryview(body)

    def go_away(self, last_stream):
        """Unlike h2's own, this lets the streams up to `last_stream` finish."""
        self.flush()
        self.last_stream = last_stream
        self.socket.sendall(b"\0\0\x08\x07\0\0\0\0\0" + last_stream.to_bytes(4) + bytes(4))

    def flush(self):
        for stream, body in list(self.bodies.items()):
            while size := min(len(body), self.local_flow_control_window(stream), 16384):
                self.send_data(stream, bytes(body[:size]))
                body = self.bodies[stream] = body[size:]
            if not body:
                self.end_stream(stream)
                del self.bodies[stream]
        self.socket.sendall(self.data_to_send())


class Http2Server(Http1Server):
    """Calls `answer(peer, stream, number)` for each whole request: its headers and its body."""

    def __init__(self, answer=None, *, settings=None, gives_credit=True, **options):
        super().__init__(answer or (lambda peer, stream, _: peer.reply(stream)), **options)
        self.settings, self.gives_credit = settings, gives_credit
        self.concurrency, self.resets = [], []

    def serve(self, connection):
        peer = Http2Peer(connection, self.settings)
        peer.flush()
        while data := connection.recv(65536):
            for event in peer.receive_data(data):
                self._on_event(peer, event)
            peer.flush()

    def _on_event(self, peer, event):
        match event:
            case h2.events.RequestReceived(stream_id=stream):
                peer.pending[stream] = (dict(event.headers), bytearray())
                self.concurrency.append(peer.open_inbound_streams)
            case h2.events.DataReceived(stream_id=stream):
                peer.pending[stream][1].extend(event.data)
                if self.gives_credit:
                    peer.acknowledge_received_data(event.flow_controlled_length, stream)
            case h2.events.StreamEnded(stream_id=stream):
                if peer.last_stream is None or stream <= peer.last_stream:
                    self.answer(peer, stream, self.record(peer.pending.pop(stream)))
            case h2.events.StreamReset():
                self.resets.append(event.error_code)
