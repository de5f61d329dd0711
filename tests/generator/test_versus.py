"""Sliced load between two targets."""

from support.generator import MS, load_sides
from support.scripted import Http1Server, after, never
from support.web import web


def test_each_side_gets_the_whole_rate_for_the_whole_duration():
    with Http1Server() as fast, Http1Server(after(0.05)) as slow:
        flags = "--rps 100 --warmup 130ms --duration 470ms --concurrency 2 --prefetch-connections"
        first, second = load_sides(fast.url, f"{flags} --connections 60 --versus {slow.url}")
    for side, server in (first, fast), (second, slow):
        assert (side.figures["url"], side.figures["duration_ns"]) == (server.url, 470 * MS)
        assert (side.succeeded, len(server.requests), len(server.connections)) == (94, 120, 120)
    assert first.percentile(1) < 50 * MS <= second.percentile(1)
    assert second.problems["slice_short"]["invalidates"] is False


def test_the_seed_fixes_the_order_and_every_block_has_both_sides():
    def order(seed):
        with Http1Server() as first, Http1Server() as second:
            flags = f"--rps 10 --duration 600ms --slice 100ms --seed {seed}"
            load_sides(first.url, f"{flags} --versus {second.url}")
        arrivals = [(at, "A") for at in first.arrivals] + [(at, "B") for at in second.arrivals]
        return "".join(name for _, name in sorted(arrivals))

    once = order(1)
    assert {once[start : start + 2] for start in range(0, 12, 2)} == {"AB", "BA"}
    assert once == order(1) != order(2)


def test_one_sides_backlog_is_not_billed_to_the_other():
    with Http1Server(never) as stuck, Http1Server() as healthy:
        flags = "--rps 100 --duration 600ms --slice 100ms --connections 10 --timeout 500ms"
        first, second = load_sides(stuck.url, f"{flags} --versus {healthy.url}")
    assert (first.unfinished, first.unsent) == (10, 50)
    assert second.succeeded >= 55
    assert second.percentile(50, "scheduled_to_response") < 50 * MS
    assert first.problems["target_slow"]["side"] == 0


def test_flat_out_finds_the_faster_side():
    with Http1Server(after(0.04)) as slow, Http1Server(after(0.002)) as fast:
        flags = "--rps max --duration 600ms --slice 200ms --connections 2"
        first, second = load_sides(slow.url, f"{flags} --versus {fast.url}")
    assert (first.sent, second.sent) == (len(slow.requests), len(fast.requests))
    assert 0 < 2 * first.completed < second.completed
    assert first.completed <= 2 * 600 / 40


def test_each_side_gets_its_own_header_file_however_it_was_saved(tmp_path):
    (tmp_path / "a").write_bytes(b"\xef\xbb\xbfToken: first\r\n\r\n")
    (tmp_path / "b").write_bytes(b"Token: second")
    files = f"--request-header-file {tmp_path}/a --versus-header-file {tmp_path}/b"
    with web(lambda *_: (200, b"")) as first, web(lambda *_: (200, b"")) as second:
        load_sides(first.url, f"--rps 100 --duration 100ms {files} --versus {second.url}")
    tokens = [{headers["Token"] for _, headers in each.requests} for each in (first, second)]
    assert tokens == [{"first"}, {"second"}]
