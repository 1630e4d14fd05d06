"""Line charts as inline SVG, drawn by leather. They hold no text from the user: page.py writes the legend."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

import leather  # type: ignore[import-untyped]

_WIDTH, _HEIGHT = 960, 420
# leather leaves 5% of the width empty on every side, which the view crops.
_VIEW = f"44 34 {_WIDTH - 54} {_HEIGHT - 56}"
# Okabe and Ito's palette for colour-blind readers, less its yellow, which is faint on white.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#000000", "#cc79a7", "#e69f00", "#56b4e9")
# Dashes tell lines apart in grey print, and let one show through another that has the same values.
_DASHES = ("none", "7 3", "2 3", "10 3 2 3")

Points = Sequence[tuple[float, float]]


class Axis(NamedTuple):
    """Also serves as leather's scale, whose own would widen the range to ticks of its choosing."""

    title: str
    low: float
    high: float
    labels: dict[float, str]
    logarithmic: bool = False

    def contains(self, value: float) -> bool:
        return self.low <= value <= self.high or math.isclose(value, self.high)

    def project(self, value: float, start: float, end: float) -> float:
        at, low, high = (math.log(x) if self.logarithmic else x for x in (value, self.low, self.high))
        return round(start + (end - start) * (at - low) / (high - low), 1)

    def label(self, value: float, _index: int, _count: int) -> str:
        # leather sizes the margin by the longest label: padding lines the charts up, and keeps the title clear.
        return self.labels[value].rjust(7)


class _Line(leather.Line):  # type: ignore[misc]
    def legend_to_svg(self, _series: object, _palette: object) -> list[object]:
        """leather's legend cannot wrap a long file name."""
        return []


def linear_axis(title: str, high: float, *, round_up: bool = False) -> Axis:
    """From zero, with up to eight round steps."""
    power = 10.0 ** math.floor(math.log10(high / 8))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= high / 8)
    if round_up:
        high = math.ceil(high / step) * step
    ticks = (step * number for number in range(math.floor(high / step + 1e-9) + 1))
    return Axis(title, 0, high, {tick: f"{tick:,.10g}" for tick in ticks})


def _stroke(number: int) -> tuple[str, str]:
    return _COLOURS[number % len(_COLOURS)], _DASHES[number % len(_DASHES)]


def swatch(number: int) -> str:
    """A sample of each chart's line of that number."""
    colour, dashes = _stroke(number)
    return (
        '<svg class="swatch" viewBox="0 0 32 10" aria-hidden="true">'
        f'<line x2="32" y1="5" y2="5" stroke="{colour}" stroke-width="3" stroke-dasharray="{dashes}"/></svg>'
    )


def draw(lines: Iterable[Points], x: Axis, y: Axis) -> str:
    chart = leather.Chart()
    chart.set_x_scale(x)
    chart.set_y_scale(y)
    chart.add_x_axis(list(x.labels), x.label, x.title)
    chart.add_y_axis(list(y.labels), y.label, y.title)
    for number, points in enumerate(lines):
        colour, dashes = _stroke(number)
        chart.add_series(leather.Series(points), _Line(colour, 2, dashes))
    root = ElementTree.Element(
        "svg", {"class": "chart", "viewBox": _VIEW, "role": "img", "aria-label": f"{y.title} by {x.title}"}
    )
    root.append(chart.to_svg_group(_WIDTH, _HEIGHT))
    for element in root.iter():
        # leather writes some attributes empty, which browsers log as errors.
        element.attrib = {name: value for name, value in element.attrib.items() if value}
    return ElementTree.tostring(root, encoding="unicode")
