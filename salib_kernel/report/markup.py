"""Rendering of the Jinja templates, with HTML escaping of every value."""

from functools import cache
from typing import Any

lazy import jinja2

from salib_kernel.plots.labels import escape_control_characters
from salib_kernel.report import tables


def render_template(template_name: str, **variables: Any) -> str:
    """Render a file in `templates/`. It can use `variables` and the module `tables`."""
    return _create_environment().get_template(template_name).render(variables)


@cache
def _create_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("salib_kernel.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["tables"] = tables
    environment.filters["escape_controls"] = escape_control_characters
    return environment
