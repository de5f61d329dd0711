"""Regressions that one URL on warm connections cannot show, planted in a compiled server."""

from support.repos import server_repo, spec_text


def changes(result):
    return {each["metric"]: each for each in result["metrics"] + result["unwatched"]}


def test_a_megabyte_for_each_idle_connection_is_a_regression(tmp_path):
    spec = spec_text(load={"idle": 40}, duration="100ms", watch={"rss_per_connection": "100%"})
    repo = server_repo(tmp_path / "repo", spec, CONNECTION_BYTES=16_384)
    repo.plant("Give each connection a buffer", CONNECTION_BYTES=2**20)
    status, result = repo.tailwatch_json("compare", "HEAD~", "HEAD")
    assert (status, result["verdict"]) == (1, "regressed"), result
    found = changes(result)
    for metric in ("rss_per_connection", "vsz_per_connection"):
        assert 0.9 * 2**20 < found[metric]["head"] < 1.1 * 2**20
        assert found[metric]["base"] < 50_000
    assert found["idle_held"]["head"] == 40
    assert "p50" not in found


def test_handshakes_that_block_requests_are_a_regression(tmp_path):
    storm = {"name": "storm", "handshakes": True, "port": "tls", "tls": True, "connections": 2}
    spec = spec_text(
        target={"ports": ["tls"]},
        libraries="-lssl -lcrypto",
        load=[{"name": "api", "rps": 200, "connections": 16}, storm],
        duration="200ms",
        watch={"api.p50": "100%"},
    )
    repo = server_repo(tmp_path / "repo", spec, HANDSHAKE_US=40_000)
    repo.plant("Do without the thread", HANDSHAKE_US=40_000, HANDSHAKES_BLOCK=1)
    status, result = repo.tailwatch_json("compare", "HEAD~", "HEAD")
    assert (status, result["verdict"]) == (1, "regressed"), result
    found = changes(result)
    assert found["api.p50"]["head"] > 10e6
    assert found["p50"]["head"] == found["api.p50"]["head"]
    assert 0 < found["storm.handshakes"]["base"] < 50
    # Head's figure is a count. Base's is derived from it and the change, so noise can lift it.
    assert found["requests"]["head"] <= 40
    assert result["scenarios"][0]["pairing"] == "sequential"
