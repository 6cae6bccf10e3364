"""What a notebook shows for an architecture or a model."""

from ..analysis.report import Report
from .svg import svg_of


def shown(report: Report) -> dict[str, str]:
    """The drawing or else the errors, by media type."""
    return {"image/svg+xml": svg_of(report)} if report.ok else {"text/html": report._repr_html_()}
