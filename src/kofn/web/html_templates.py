"""The Jinja templates in `templates/`, which escape every value."""

import jinja2

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("kofn.web"),
    autoescape=True,
    trim_blocks=True,
    undefined=jinja2.StrictUndefined,
)


def render_template(name: str, **values: object) -> str:
    """Render the template file called `name` to HTML."""
    return _ENVIRONMENT.get_template(name).render(values).strip()
