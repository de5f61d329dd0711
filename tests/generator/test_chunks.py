"""Request bodies in chunks."""

import subprocess

from support.generator import send
from support.scripted import OK, Http1Server
from tailwatch.core import resources


class ChunkReader(Http1Server):
    def serve(self, connection):
        with connection.makefile("rb") as incoming:
            request = b""
            while line := incoming.readline():
                request += line
                if request.endswith(b"\r\n0\r\n\r\n"):
                    self.record(request)
                    connection.sendall(OK)
                    request = b""


def test_a_body_goes_in_chunks_of_the_size_and_the_last_has_the_rest():
    with ChunkReader() as server:
        side = send(2, server.url, "--request-body-size 35 --request-chunk-size 16")
    head, _, body = server.requests[-1].partition(b"\r\n\r\n")
    assert side.succeeded == 2
    assert head.endswith(b"Transfer-Encoding: chunked") and b"Content-Length" not in head
    assert body == 2 * (b"10\r\n" + b"a" * 16 + b"\r\n") + b"3\r\naaa\r\n0\r\n\r\n"


def test_http2_has_no_chunks():
    with ChunkReader() as server:
        argv = [resources.binary("tailwatch-load"), "--h2", "--request-chunk-size=1", server.url]
        done = subprocess.run(argv, capture_output=True, text=True)
    assert (done.returncode, server.requests) == (1, [])
    assert "has no chunks" in done.stderr
