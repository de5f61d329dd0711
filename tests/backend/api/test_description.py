"""The OpenAPI description, from which clients are generated."""

from collections import defaultdict

from ninja.openapi.schema import OpenAPISchema

from tailwatch.site.api import api


def test_no_two_schemas_share_a_name(monkeypatch):
    """Ninja lets the later one replace the earlier, with no word."""
    shapes = defaultdict(set)
    add = OpenAPISchema.add_schema_definitions

    def noting(self, definitions):
        for name, schema in definitions.items():
            shapes[name].add(frozenset(schema.get("properties") or schema.get("enum", ())))
        add(self, definitions)

    monkeypatch.setattr(OpenAPISchema, "add_schema_definitions", noting)
    api.get_openapi_schema()

    assert "ProjectOut" in shapes
    assert [name for name, own in shapes.items() if len(own) > 1] == []
