"""What a notebook shows for an architecture or a model."""

from ..analysis.report import Report
from .svg import svg_of


def shown(report: Report) -> dict[str, str]:
    """The drawing or else the errors, by media type. A notebook that is not trusted shows the plain table."""
    rich = {"image/svg+xml": svg_of(report)} if report.ok else {"text/html": report._repr_html_()}
    return {"text/plain": str(report), **rich}
