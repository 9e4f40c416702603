"""The report as one HTML file, without scripts or links."""

import html
from pathlib import Path

from neuroloom.engine.formats.colours import LIGHT
from neuroloom.engine.formats.report.content import STYLE, WIDTH, ReportSection, report_sections, report_title
from neuroloom.engine.project.project import Project

PAGE_STYLE = f"""
body {{ font: 14px/1.5 system-ui, sans-serif; color: {LIGHT.text}; background: {LIGHT.surface};
  max-width: {WIDTH}px; margin: 32px auto; padding: 0 16px; overflow-wrap: break-word; }}
section {{ overflow-x: auto; break-inside: avoid; }}
section.lead-in {{ break-after: avoid; }}
svg {{ display: block; margin: 6px auto; max-width: 100%; max-height: 520px; height: auto; }}
code {{ white-space: pre-wrap; overflow-wrap: anywhere; user-select: all; }}
"""


def write(project: Project, path: Path) -> None:
    body = "\n".join(map(_section, report_sections(project)))
    head = (
        '<meta charset="utf-8">\n<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{html.escape(report_title(project))}</title>\n<style>{STYLE}{PAGE_STYLE}</style>"
    )
    page = f'<!DOCTYPE html>\n<html lang="en">\n<head>\n{head}\n</head>\n<body>\n{body}\n</body>\n</html>\n'
    path.write_text(page, encoding="utf-8", errors="replace")


def _section(block: ReportSection) -> str:
    named = f' role="img" aria-label="{block.description}"' if block.description else ""
    return f'<section class="{block.kind}"{named}>{block.markup}</section>'
