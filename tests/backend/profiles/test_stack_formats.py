"""The samples are from Go's runtime/pprof: `spin` loops, and `allocate` takes 1 MiB twice."""

import gzip
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailwatch.core.formats.pprof import looks_like_pprof, read_pprof
from tailwatch.core.formats.stacks import MAX_PROFILE_BYTES, ProfileError, read_folded

CPU, HEAP = (Path(__file__).with_name(f"go-{kind}.pprof").read_bytes() for kind in ("cpu", "heap"))
ALLOCATE = ("runtime.main", "main.main", "main.allocate")


def test_a_cpu_profile_is_shares_of_the_cpu_whether_packed_or_not():
    samples = read_pprof(CPU)
    assert max(samples.weights, key=samples.weights.get)[-2:] == ("main.main", "main.spin")
    assert samples.unit is None
    assert looks_like_pprof(gzip.decompress(CPU))
    assert read_pprof(gzip.decompress(CPU)) == samples


def test_a_heap_profile_has_the_unit_of_its_sample_type():
    space, objects = (read_pprof(HEAP, kind) for kind in ("alloc_space", "alloc_objects"))
    assert (space.unit, space.weights[ALLOCATE]) == ("bytes", pytest.approx(2 * 2**20, abs=500))
    assert objects.unit == "count"
    assert 2 <= objects.weights[ALLOCATE] < 10
    with pytest.raises(ProfileError, match="It has: alloc_objects, alloc_space"):
        read_pprof(HEAP, "cpu")


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.binary(max_size=8), st.booleans())
def test_a_damaged_profile_is_read_or_refused(place, junk, is_cut):
    plain = gzip.decompress(HEAP)
    at = place % len(plain)
    with suppress(ProfileError):
        samples = read_pprof(plain[:at] + junk + (b"" if is_cut else plain[at + len(junk) :]))
        assert all(name.isprintable() for stack in samples.weights for name in stack)


def test_a_profile_that_is_cut_or_unpacks_to_too_much_is_refused():
    with pytest.raises(ProfileError, match="not a whole"):
        read_pprof(CPU[:-20])
    with pytest.raises(ProfileError, match="over 64 MiB"):
        read_pprof(gzip.compress(bytes(MAX_PROFILE_BYTES + 1), 1))


def test_folded_stacks_add_up_and_names_cannot_steer_a_terminal():
    text = "main;f(int, int) 2\r\n\nmain;f(int, int) 3\nmain;\x1b[2J<b> 1\n"
    assert not looks_like_pprof(text.encode())
    assert read_folded(text, None).weights == {
        ("main", "f(int, int)"): 5,
        ("main", "\ufffd[2J<b>"): 1,
    }


@pytest.mark.parametrize("line", ["<html>", "a;b -1", "a;b nan", "a;b 1e999", "12"])
def test_other_text_is_refused_with_its_line(line):
    with pytest.raises(ProfileError, match="line 2 "):
        read_folded(f"a 1\n{line}\n", None)
