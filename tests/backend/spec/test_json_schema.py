import re
from pathlib import Path

import jsonschema_rs
import pytest
import yaml

from tailwatch.core.spec.file.document import SpecError
from tailwatch.core.spec.file.json_schema import spec_schema
from tailwatch.core.spec.file.reader import parse_spec

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLES = [
    each for each in sorted(ROOT.glob("examples/**/tailwatch.yml")) if ".runs" not in each.parts
]
WHOLE_SPECS_IN_THE_MANUAL = {
    f"{page.name}:{number}": block
    for page in PAGES
    for number, block in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL))
    if re.search(r"^scenarios:", block, re.MULTILINE)
    and re.search(r"^(target|build):", block, re.MULTILINE)
}
SHORT_FORMS = """
version: 1
x-brief: &brief {duration: 1s}
artifact: upload
setup: [a, b]
build: {run: make, caches: ccache, env: {JOBS: 2, QUIET: true}}
target:
  start: [a, b]
  tls: yes
  upstream: true
  ports: admin
  templates: [a.conf]
  helpers: {db: ./db}
  before_trial:
scenarios:
  bare:
  one: {<<: *brief, load: {rps: max, expect: 200, tls_version: 1.2, hosts: 1}}
  two: {load: [{idle: 10k}, {name: api, rps: 15k, expect: [200, 404]}], watch: {api.p99: 5%}}
  micro: {command: {run: ./bench, variants: [old, new]}, watch: {time: {max: 1ms}}}
"""


@pytest.fixture(scope="module")
def problems():
    validator = jsonschema_rs.Draft7Validator(spec_schema())
    return lambda text: [each.message for each in validator.iter_errors(yaml.safe_load(text))]


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.parent.name)
def test_every_example_is_valid(path, problems):
    assert parse_spec(path.read_bytes()).scenarios
    assert not problems(path.read_text())


@pytest.mark.parametrize("place", WHOLE_SPECS_IN_THE_MANUAL)
def test_every_whole_spec_in_the_manual_is_valid(place, problems):
    assert parse_spec(WHOLE_SPECS_IN_THE_MANUAL[place].encode()).scenarios
    assert not problems(WHOLE_SPECS_IN_THE_MANUAL[place])


def test_short_forms_are_accepted(problems):
    assert len(parse_spec(SHORT_FORMS.encode()).scenarios) == 4
    assert not problems(SHORT_FORMS)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("setup:", "set_up:"),
        ("caches:", "cache:"),
        ("upstream: true", "upstream: {size: 1}"),
        ("rps: max", "rate: max"),
        ("rps: 15k", "protocol: spdy"),
        ("{max: 1ms}", "{most: 1ms}"),
        ("scenarios:", "x-scenarios:"),
    ],
)
def test_a_mistake_is_marked_as_the_reader_marks_it(right, wrong, problems):
    mistaken = SHORT_FORMS.replace(right, wrong)
    with pytest.raises(SpecError):
        parse_spec(mistaken.encode())
    assert problems(mistaken)


def keys_in(schema):
    if isinstance(schema, dict):
        yield from schema.get("properties", ())
    for part in schema.values() if isinstance(schema, dict) else schema:
        if isinstance(part, dict | list):
            yield from keys_in(part)


def test_the_manual_names_every_key_and_metric():
    prose = re.sub(r"(?s)```.*?```", "", "".join(page.read_text() for page in PAGES))
    quoted = " ".join(re.findall(r"`([^`]+)`", prose))
    keys = set(keys_in(spec_schema()))
    assert {"ready_timeout", "p999", "weight"} <= keys
    assert sorted(keys - set(re.findall(r"\w+", quoted))) == []
