"""Formats tables of strings as aligned text, or as HTML for notebooks."""

from collections.abc import Sequence

Rows = Sequence[Sequence[str]]


def format_text_table(rows: Rows) -> str:
    """Aligns the columns, and escapes control characters so that a terminal cannot run them."""
    cells = [[_escape_unprintable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def format_html_table(rows: Rows, caption: str = "", has_header: bool = True) -> str:
    """Escapes every string. If `has_header` is set, the first row contains the column headings."""
    from html import escape  # deferred to keep `import gbdt` fast

    def format_row(row: Sequence[str], tag: str) -> str:
        cells = (
            f'<{tag} style="text-align: left">{escape(_escape_unprintable(cell))}</{tag}>'
            for cell in row
        )
        return f"<tr>{''.join(cells)}</tr>"

    header_count = int(has_header)
    header = "".join(format_row(row, "th") for row in rows[:header_count])
    body = "".join(format_row(row, "td") for row in rows[header_count:])
    caption_element = f"<caption>{escape(caption)}</caption>" if caption else ""
    return f"<table>{caption_element}<thead>{header}</thead><tbody>{body}</tbody></table>"


def _escape_unprintable(text: str) -> str:
    return text if text.isprintable() else repr(text)
