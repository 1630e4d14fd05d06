"""The HTML report: one file with the figures and the plots, which loads nothing and runs no script."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import pairwise
from typing import NamedTuple

from windlass import __version__
from windlass.api.units import DAY
from windlass.simulator import charts, series
from windlass.simulator.charts import Axis, Points
from windlass.simulator.series import HOUR, MINUTE, Stay

_UNITS = (("day", DAY), ("hour", HOUR), ("minute", MINUTE), ("second", 1))
_WAIT_TICKS: dict[float, str] = {
    1: "1 s",
    10: "10 s",
    MINUTE: "1 min",
    10 * MINUTE: "10 min",
    HOUR: "1 h",
    6 * HOUR: "6 h",
    DAY: "1 day",
    3 * DAY: "3 days",
    14 * DAY: "14 days",
    70 * DAY: "70 days",
    365 * DAY: "1 year",
}
_WAIT_POINTS = 400
_STYLE = """
body { font: 16px/1.45 system-ui, sans-serif; color: #222; background: #fff; max-width: 60rem; margin: 2rem auto;
  padding: 0 1rem; }
h1, p, li { overflow-wrap: anywhere; }
h1 { font-size: 1.6rem; }
h2 { font-size: 1.2rem; margin: 2rem 0 0; }
p { color: #555; margin: .25rem 0 .75rem; }
section { break-inside: avoid; overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .3rem 0 .3rem 2rem; border-bottom: 1px solid #ddd; text-align: right; }
thead th { vertical-align: bottom; }
thead .swatch { display: block; margin: .4rem 0 .2rem auto; }
tr > :first-child { padding-left: 0; text-align: left; white-space: nowrap; }
tbody th { font-weight: normal; }
.legend { display: flex; flex-wrap: wrap; gap: 0 1.5rem; list-style: none; margin: 0; padding: 0; }
.swatch { width: 32px; height: 10px; margin-right: .4rem; }
.chart { display: block; width: 100%; min-width: 40rem; }
.chart rect { fill: none; }
.chart text { font-family: inherit; fill: #333; }
.chart path { stroke-linejoin: round; }
"""


class Column(NamedTuple):
    name: str
    cpus: int
    jobs: list[Stay]


def render(trace: str, notes: Iterable[str], columns: Sequence[Column], rows: Iterable[Sequence[object]]) -> str:
    """Each row is a figure's name, then its value in each column."""
    title = escape(f"Replay of {trace}")
    names = [charts.swatch(number) + escape(column.name) for number, column in enumerate(columns)]
    legend = f'<ul class="legend">{"".join(f"<li>{name}</li>" for name in names)}</ul>'
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta name="generator" content="Windlass {__version__}">',
            # Without an icon, a browser asks the page's server for one.
            '<link rel="icon" href="data:,">',
            f"<title>{title}</title>\n<style>{_STYLE}</style>\n</head>\n<body>\n<h1>{title}</h1>",
            *(f"<p>{escape(note)}</p>" for note in notes),
            f"<section><h2>Figures</h2>\n{_table(names, rows)}</section>",
            *(
                f"<section><h2>{heading}</h2>\n<p>{caption}</p>\n{legend}\n{chart}</section>"
                for heading, caption, chart in (*_over_time(columns), *_waits(columns))
            ),
            "</body>\n</html>\n",
        ]
    )


def _table(names: Iterable[str], rows: Iterable[Sequence[object]]) -> str:
    head = "".join(f'<th scope="col">{name}</th>' for name in ("Figure", *names))
    body = "\n".join(
        f'<tr><th scope="row">{escape(str(label))}</th>{"".join(f"<td>{escape(str(v))}</td>" for v in values)}</tr>'
        for label, *values in rows
    )
    return f"<table><thead><tr>{head}</tr></thead>\n<tbody>{body}</tbody></table>"


def _percent(title: str) -> Axis:
    return Axis(title, 0, 1, {quarter / 4: str(quarter * 25) for quarter in range(5)})


def _in_words(seconds: float) -> str:
    name, size = next((unit for unit in _UNITS if seconds >= unit[1]), _UNITS[-1])
    count = round(seconds / size, 1)
    return f"{count:g} {name}{'' if count == 1 else 's'}"


def _over_time(columns: Sequence[Column]) -> list[tuple[str, str, str]]:
    edges = series.bin_edges([column.jobs for column in columns])
    span, width = edges[-1] - edges[0], _in_words(edges[1] - edges[0])
    unit, size = next((unit for unit in _UNITS if span >= 3 * unit[1]), _UNITS[-1])
    time = charts.linear_axis(f"Time since the first submission ({unit}s)", span / size)

    def steps(means: list[float]) -> Points:
        """A mean holds for its whole bin, so it is drawn flat."""
        bins = zip(pairwise(edges), means, strict=True)
        return [((edge - edges[0]) / size, mean) for ends, mean in bins for edge in ends]

    used = [series.utilization(column.jobs, column.cpus, edges) for column in columns]
    depths = [series.queue_depth(column.jobs, edges) for column in columns]
    waiting = charts.linear_axis("Queue depth (jobs)", max(1, *map(max, depths)), round_up=True)
    return [
        (
            "Utilization",
            f"The share of the CPUs in use: time-weighted means, in bins of {width}.",
            charts.draw(map(steps, used), time, _percent("Utilization (% of CPUs)")),
        ),
        (
            "Queue depth",
            f"Jobs admitted and not yet started: time-weighted means, in bins of {width}.",
            charts.draw(map(steps, depths), time, waiting),
        ),
    ]


def _wait_axis(low: float, high: float) -> Axis:
    ticks = {tick: label for tick, label in _WAIT_TICKS.items() if low <= tick <= high}
    return Axis("Wait (logarithmic scale)", low, high, ticks, logarithmic=True)


def _distribution(column: Column, wait: Axis) -> Points:
    limits = [wait.low * (wait.high / wait.low) ** (number / _WAIT_POINTS) for number in range(_WAIT_POINTS + 1)]
    return list(zip(limits, series.started_within(column.jobs, limits), strict=True))


def _waits(columns: Sequence[Column]) -> list[tuple[str, str, str]]:
    longest = max(series.longest_wait(column.jobs) for column in columns)
    high = next((tick for tick in _WAIT_TICKS if tick > max(longest, 1)), longest)
    every = _wait_axis(1, high)
    late = _wait_axis(max(tick for tick in _WAIT_TICKS if tick <= max(longest / 50, 1)), high)

    # Low enough for a single job to show.
    decades = len(str(max(len(column.jobs) for column in columns)))
    shares = {10.0**-power: f"{10.0 ** (2 - power):.{max(0, power - 2)}f}" for power in range(decades + 1)}
    tail = Axis("Waited longer (% of jobs, logarithmic)", min(shares), 1, shares, logarithmic=True)
    beyond = []
    for column in columns:
        line = _distribution(column, late)
        left = [(limit, 1 - share) for limit, share in line if share < 1]
        beyond.append([*left, (line[min(len(left), _WAIT_POINTS)][0], tail.low)])
    return [
        (
            "Waits",
            "The share of the jobs that ran which started within a given time. Higher is better.",
            charts.draw((_distribution(column, every) for column in columns), every, _percent("Started (% of jobs)")),
        ),
        (
            "The longest waits",
            "The share that waited longer than a given time. Lower is better. A line meets the floor at its longest "
            "wait.",
            charts.draw(beyond, late, tail),
        ),
    ]
