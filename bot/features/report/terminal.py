"""The health report for a terminal."""

from collections.abc import Iterator

from rich import box
from rich.console import RenderableType
from rich.table import Table as Grid
from rich.text import Text

from bot.features.report.health import Health, RepositoryHealth
from bot.features.report.tables import KIND_NAMES, Cell, Table, figures, period, tables
from bot.text import printable

COLOURS = {
    "code": "red",
    "flaky": "magenta",
    "base": "yellow",
    "infrastructure": "blue",
    "unknown": "bright_black",
    "passed": "green",
}
BLOCKS = "▁▂▃▄▅▆▇█"
MOST_BLOCKS = 45


def render_terminal(health: Health) -> Iterator[RenderableType]:
    if not health.repositories:
        yield Text(f"No job was recorded from {period(health)}.")
    for repository in health.repositories:
        yield Text.assemble((f"CI health of {printable(repository.name)}", "bold"), f", {period(health)}")
        for figure, meaning in figures(repository):
            yield Text.assemble((f"{figure:>8}", "bold"), f" {meaning}")
        yield from _trend(repository)
        for table in tables(repository):
            yield Text(f"\n{table.title}", "bold")
            yield Text(table.about if table.rows else table.if_empty, "dim")
            yield from [_grid(table)] if table.rows else ()
        yield Text()


def _trend(repository: RepositoryHealth) -> Iterator[Text]:
    days = repository.days
    span = -(-len(days) // MOST_BLOCKS)
    groups = [days[max(0, end - span) : end] for end in range(len(days), 0, -span)][::-1]
    series = {kind: [sum(day.failures[kind] for day in group) for group in groups] for kind in KIND_NAMES}
    highest = max(map(max, series.values()))
    yield Text("\nFailures by day" if span == 1 else f"\nFailures, {span} days to a bar", "bold")
    for kind, values in series.items():
        bars = "".join(BLOCKS[(value * len(BLOCKS) - 1) // highest] if value else " " for value in values)
        yield Text.assemble(f"{KIND_NAMES[kind]:<15}{repository.total(kind):>7,}  ", (bars, COLOURS[kind]))


def _grid(table: Table) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for heading, is_figure in table.columns:
        grid.add_column(heading, justify="right" if is_figure else "left", no_wrap=is_figure, overflow="fold")
    for row in table.cells:
        grid.add_row(*map(_text, row))
    return grid


def _text(cell: Cell) -> Text:
    text = Text(printable(cell.text), "bold red" if cell.alert else COLOURS.get(cell.kind or "", ""))
    return Text.assemble(text, (f"\n{printable(cell.detail)}", "dim")) if cell.detail else text
