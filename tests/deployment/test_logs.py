import io
import json
import logging

import pytest

from tailwatch.adapters import process_logs

logger = logging.getLogger("tailwatch.test")


@pytest.fixture
def written():
    stream = io.StringIO()
    handler = logging.StreamHandler(stream)
    handler.setFormatter(process_logs.JsonFormatter())
    logging.root.addHandler(handler)
    yield lambda: [json.loads(line) for line in stream.getvalue().splitlines()]
    logging.root.removeHandler(handler)


def test_a_line_names_its_run_only_while_the_work_lasts(written):
    with process_logs.log_context(run_id=7):
        logger.info('Two\n"lines"')
    logger.info("After")
    during, after = written()
    assert (during["run_id"], during["message"], during["level"]) == (7, 'Two\n"lines"', "info")
    assert "run_id" not in after


def test_a_crash_names_its_run_though_it_is_logged_later(written):
    try:
        with process_logs.log_context(run_id=7):
            raise KeyError("lost")
    except KeyError:
        logger.exception("A step crashed")
    (line,) = written()
    assert line["run_id"] == 7
    assert line["exception"].endswith("KeyError: 'lost'")


def test_a_failed_request_names_its_run(written, client, db):
    assert client.get("/api/v1/runs/41").status_code in (401, 404)
    assert [line["run_id"] for line in written()] == [41]


def test_a_sign_in_link_is_not_logged(written):
    logger.error("Internal Server Error: %s", "/login/link/se-cr_et")
    assert written()[0]["message"] == "Internal Server Error: /login/link/***"


def test_text_names_the_run_too():
    record = logger.makeRecord(logger.name, logging.INFO, "", 0, "Building %s", ("base",), None)
    with process_logs.log_context(run_id=7):
        line = process_logs.TextFormatter().format(record)
    assert line.endswith(" INFO tailwatch.test run_id=7: Building base")
