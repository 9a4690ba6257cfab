"""The health report as one HTML page, which loads nothing and runs no script."""

import jinja2

from bot.features.report import tables as health_tables
from bot.features.report.health import Health
from bot.text.inert import UNPRINTABLE

GRID_LINES = 4
DATE_LABELS = 6


def render_page(health: Health) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bot.features.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = lambda text: UNPRINTABLE.sub(" ", text)
    environment.tests["web_address"] = lambda url: (url or "").startswith(("https://", "http://"))
    template = environment.get_template("health.html")
    return template.render(health=health, words=health_tables, ticks=_ticks, date_labels=DATE_LABELS)


def _ticks(highest: int) -> list[int]:
    """Round values for an axis, from its top down to zero."""
    steps = (digit * 10**power for power in range(12) for digit in (1, 2, 5))
    step = next(step for step in steps if step * (GRID_LINES + 1) >= highest)
    return list(range(max(1, -(-highest // step)) * step, -1, -step))
