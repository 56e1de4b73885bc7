"""Rewrites the tables of docs/config.md from the schema. Run it with Rollick installed."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PAGE = Path(__file__).resolve().parent.parent / "docs/config.md"
MARKER = "<!-- The rest is written by scripts/config_page.py. -->"


def definition(schema: Any, field: Any) -> Any:
    """The named type of a field, or an empty dict for a plain one."""
    references = [
        part["$ref"]
        for part in [field, *field.get("allOf", []), *field.get("anyOf", [])]
        if "$ref" in part
    ]
    return schema["definitions"][references[0].rpartition("/")[2]] if references else {}


def table(schema: Any, title: str, summary: str, fields: Any) -> Iterator[str]:
    yield f"\n## {title}\n\n{summary}\n\n| Key | Default | Meaning |\n|---|---|---|"
    for key, field in fields.items():
        default = f"`{json.dumps(field['default'])}`" if field.get("default", "") != "" else ""
        choices = [
            f'`"{each["const"]}"`: {each["description"]}'
            for each in definition(schema, field).get("oneOf", [])
        ]
        yield f"| `{key}` | {default} | {'<br>'.join([field['description'], *choices])} |"


def page() -> str:
    schema = json.loads(subprocess.check_output([sys.executable, "-m", "rollick", "schema"]))
    tables = {key: definition(schema, field) for key, field in schema["properties"].items()}
    plain = {key: field for key, field in schema["properties"].items() if not tables[key]}

    lines = list(table(schema, "Top level", "These come before any table.", plain))
    for key, named in tables.items():
        for variant in named.get("oneOf", [named] if named else []):
            fields = dict(variant["properties"])
            title = (
                f'`[{key}]` with `name = "{fields.pop("name")["const"]}"`'
                if "name" in fields
                else f"`[{key}]`"
            )
            lines += table(schema, title, schema["properties"][key]["description"], fields)
    return "\n".join([PAGE.read_text().partition(MARKER)[0] + MARKER, *lines, ""])


if __name__ == "__main__":
    PAGE.write_text(page())
