"""Validation errors in plain words."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal
from uuid import UUID

import pytest
from pydantic import Field, TypeAdapter, ValidationError

from tailwatch.core.errors import TailwatchError
from tailwatch.core.validation import explain
from tailwatch_cli.common.field_names import with_option_names
from tailwatch_workers.leases.contract import Outputs


@pytest.mark.parametrize(
    ("kind", "value", "text"),
    [
        (int, "s3cret", "must be a whole number"),
        (int, 1.5, "must be a whole number"),
        (float, [], "must be a number"),
        (bool, 7, "must be true or false"),
        (str, 7, "must be text"),
        (Path, 7, "must be a path"),
        (UUID, "x", "must be a UUID"),
        (datetime, "soon", "must be a time such as 2026-01-31T12:00Z"),
        (list[int], "x", "must be a list"),
        (dict[str, int], [], "must be a mapping of keys to values"),
        (Outputs, [], "must be a mapping of keys to values"),
        (Literal["a", "b"], "c", "must be 'a' or 'b'"),
        (Annotated[float, Field(gt=0.5)], 0, "must be more than 0.5"),
        (Annotated[float, Field(le=1e9)], 2e9, "must be at most 1,000,000,000"),
        (Annotated[float, Field(allow_inf_nan=False)], "nan", "must be a finite number"),
        (Annotated[str, Field(min_length=1)], "", "must not be empty"),
        (Annotated[str, Field(min_length=4)], "abc", "must be at least 4 characters long"),
        (Annotated[list[int], Field(min_length=2)], [1], "must have at least 2 items"),
        (Annotated[list[int], Field(max_length=2)], [1] * 3, "must have at most 2 items"),
        (
            dict[str, Annotated[int, Field(ge=9)]],
            {"a_seconds": 1},
            "a_seconds: must be at least 9 s",
        ),
        (dict[str, list[str]], {"emails": ["a", 7]}, "item 2 of emails: must be text"),
        (dict[str, int | float], {"a": "x"}, "a: must be a number"),
        (
            dict[str, int],
            {"a": "x", "b": []},
            "a: must be a whole number; b: must be a whole number",
        ),
    ],
)
def test_each_kind_of_error_says_what_is_expected(kind, value, text):
    with pytest.raises(ValidationError) as raised:
        TypeAdapter(kind).validate_python(value)
    assert explain(raised.value.errors()) == text


def test_a_fleets_outputs_are_explained():
    with pytest.raises(TailwatchError) as raised:
        Outputs.read({"contract_version": 2, "hosts": [{"role": "judge"}]})
    assert "contract_version: must be 1; " in str(raised.value)
    assert "role in item 1 of hosts: must be 'target', 'generator' or" in str(raised.value)
    assert "address in item 1 of hosts: is required" in str(raised.value)


@pytest.mark.parametrize(
    ("place", "shown"),
    [
        ("item 1 of emails", "--email"),
        ("idle_seconds", "--idle"),
        ("name", "NAME"),
        ("max_rps in item 1 of allowed_urls", "--max-rps"),
        ("max_rps_by_url.https://a.example:8443", "--max-rps"),
        ("spec_source.repository", "--spec-repo"),
        ("unrelated", "unrelated"),
    ],
)
def test_a_command_names_what_was_typed(place, shown):
    typed = {
        name: f"--{name.replace('_', '-')}" for name in ("email", "idle", "max_rps", "spec_repo")
    }
    renamed = with_option_names(f"{place}: bad; {place}: bad", typed | {"name": "NAME"})
    assert renamed == f"{shown}: bad; {shown}: bad"
