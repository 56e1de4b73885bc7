"""A table that a script writes between two markers in a page of the manual."""

from pathlib import Path

END = "\n<!-- Its end. -->"


def with_table(page: Path, script: str, table: str) -> str:
    """The page's text, with this table in place of the one that the script last wrote."""
    start = f"<!-- This table is written by scripts/{Path(script).name}. -->\n\n"
    before, rest = page.read_text().split(start)
    return before + start + table + rest[rest.index(END) :]
