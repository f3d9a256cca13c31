"""Presentation of a result: sentences, text tables, a notebook display and an HTML page.

`renderers` selects the content for each estimand. `display` and `page` lay it out.
"""

from salib_kernel.report.display import Summary, summarize
from salib_kernel.report.page import write_report
from salib_kernel.report.renderers import findings

__all__ = ["Summary", "findings", "summarize", "write_report"]
