"""Charts as SVG, drawn without a plotting library. All text is escaped here.

Positions are in pixels from the top left corner.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, Literal

_WIDTH = 440
"""Two charts fit side by side in a report."""

_HEIGHT = 320
"""The height of a `Plot`. That of a `DotPlot` follows from its rows."""

_LEFT = 58
"""The left edge of a `Plot`'s grid, which leaves room for the y axis's title and ticks."""

_RIGHT = 420
"""The right edge of the grid, which leaves room for half of the last tick's label."""

_TOP = 52
"""The top of a `Plot`'s grid, below the title and the legend."""

_BOTTOM = 274
"""The bottom of a `Plot`'s grid, above the x axis's ticks and title."""

_TICK_LABEL_DROP = 16
"""From the bottom of the grid to the baseline of the tick labels: a line of text and a gap."""

_HALF_TEXT_HEIGHT = 4
"""A label's baseline is this far below the line that it should be centred on."""

_LEGEND_MARK_WIDTH = 26
"""Room for a legend entry's mark, and for the gap after its name."""

_CHARACTER_WIDTH = 6.4
"""An estimate of a character's mean width, as text can be measured only where it is shown."""

_LINEAR_STEPS = 5
"""Steps between the ticks of a linear axis, which puts those from 0 to 1 at multiples of 0.2."""

_MAX_LOG_TICKS = 7
"""A logarithmic axis skips powers of ten from this many on, so that their labels do not touch."""

_LOG_TOLERANCE = 1e-9
"""An axis that ends at a power of ten gets a tick there, even if the logarithm is rounded the wrong way."""

_DOTS_LEFT = 190
"""The left edge of a `DotPlot`'s grid, which leaves room for the rows' names."""

_DOTS_TOP = 32
"""The top of a `DotPlot`'s grid, below the title."""

_ROW_HEIGHT = 26
"""A row of a `DotPlot` holds the bar of its mean with a gap above and below."""

_MAX_NAME_CHARACTERS = 30
"""About as much of a row's name as fits to the left of `_DOTS_LEFT`."""

_MARGIN_SHARE = 0.05
"""A `DotPlot`'s axis reaches this share of the values' range past each end, so that no dot sits on the edge."""

_MARGIN_OF_EQUAL_VALUES = 0.01
"""Values that are all equal have no range. Any margin then puts them in the middle."""

_WHOLE_TICKS_FROM = 1000
"""From here on, four significant digits leave no decimals, and would soon need an exponent."""

_COLOURS = ("#1f5fa8", "#c8581b", "#2d8659", "#7a4fa3")
_GRID_COLOUR = "#e6e6e6"
_REFERENCE_COLOUR = "#777"
_DASHES = 'stroke-dasharray="5 4"'
_LEGEND_MARKS = {"solid": "━", "dashed": "┅", "dots": "●"}


class _Chart:
    """A chart that shows in a notebook."""

    @property
    def svg(self) -> str:
        """The chart as text, to write to a file or into a page."""
        raise NotImplementedError

    def _repr_svg_(self) -> str:
        return self.svg

    _repr_html_ = _repr_svg_


@dataclass(frozen=True)
class Line:
    """One named series of a `Plot`. A dashed one is a reference, and is drawn in grey."""

    name: str
    x: Any
    y: Any
    style: Literal["solid", "dashed", "dots"] = "solid"


@dataclass(frozen=True)
class Axis:
    title: str
    low: float = 0.0
    high: float = 1.0
    log: bool = False

    def to_pixel(self, value: float, start: float, end: float) -> float:
        """Where a value lies if the axis runs from the pixel `start` to `end`. One outside it lies at its end."""
        value = min(self.high, max(self.low, value))
        scale = math.log if self.log else float
        length = scale(self.high) - scale(self.low)
        share = (scale(value) - scale(self.low)) / length if length else 0.0
        return round(start + (end - start) * share, 1)

    def ticks(self) -> list[float]:
        if not self.log:
            return [self.low + (self.high - self.low) * step / _LINEAR_STEPS for step in range(_LINEAR_STEPS + 1)]
        first = math.ceil(math.log10(self.low) - _LOG_TOLERANCE)
        last = math.floor(math.log10(self.high) + _LOG_TOLERANCE)
        powers = range(first, last + 1)
        stride = len(powers) // _MAX_LOG_TICKS + 1
        return [10.0**power for power in powers[::stride]]


@dataclass(frozen=True)
class Plot(_Chart):
    """Lines and dots over two axes, with a legend."""

    title: str
    x: Axis
    y: Axis
    lines: Sequence[Line]

    @property
    def svg(self) -> str:
        elements = self._draw_axes()
        legend_x = float(_LEFT)
        legend_y = _TOP - 13  # between the title and the grid
        for position, line in enumerate(self.lines):
            colour = _REFERENCE_COLOUR if line.style == "dashed" else _COLOURS[position % len(_COLOURS)]
            entry = f"{_LEGEND_MARKS[line.style]} {line.name}"
            elements.append(self._draw_line(line, colour))
            elements.append(_text(legend_x, legend_y, entry, anchor="start", attributes=f'fill="{colour}"'))
            legend_x += _LEGEND_MARK_WIDTH + _CHARACTER_WIDTH * len(line.name)
        return _svg(self.title, _HEIGHT, elements)

    def _x_pixel(self, value: float) -> float:
        return self.x.to_pixel(value, _LEFT, _RIGHT)

    def _y_pixel(self, value: float) -> float:
        return self.y.to_pixel(value, _BOTTOM, _TOP)

    def _draw_axes(self) -> list[str]:
        elements = []
        for tick in self.x.ticks():
            x = self._x_pixel(tick)
            elements.append(_grid_line(f"M{x} {_TOP}V{_BOTTOM}"))
            elements.append(_text(x, _BOTTOM + _TICK_LABEL_DROP, f"{tick:.3g}"))
        for tick in self.y.ticks():
            y = self._y_pixel(tick)
            elements.append(_grid_line(f"M{_LEFT} {y}H{_RIGHT}"))
            elements.append(_text(_LEFT - 6, y + _HALF_TEXT_HEIGHT, f"{tick:.3g}", anchor="end"))
        elements.append(_text((_LEFT + _RIGHT) / 2, _HEIGHT - 10, self.x.title))
        # The rotation turns the coordinates too: x then runs up the page, and y to the right.
        elements.append(_text(-(_TOP + _BOTTOM) / 2, 13, self.y.title, attributes='transform="rotate(-90)"'))
        return elements

    def _draw_line(self, line: Line, colour: str) -> str:
        points = [(self._x_pixel(x), self._y_pixel(y)) for x, y in zip(line.x, line.y, strict=True)]
        if line.style == "dots":
            return "".join(f'<circle cx="{x}" cy="{y}" r="4" fill="{colour}"/>' for x, y in points)
        coordinates = " ".join(f"{x},{y}" for x, y in points)
        stroke = _DASHES if line.style == "dashed" else 'stroke-width="2"'
        return f'<polyline points="{coordinates}" fill="none" stroke="{colour}" {stroke}/>'


@dataclass(frozen=True)
class DotPlot(_Chart):
    """A line for each of `rows`, with a dot for each value and a bar at their mean. A dashed line marks `reference`."""

    title: str
    rows: Mapping[str, Sequence[float]]
    reference: float

    @property
    def svg(self) -> str:
        low = min(min(values) for values in self.rows.values())
        high = max(max(values) for values in self.rows.values())
        margin = (high - low) * _MARGIN_SHARE or _MARGIN_OF_EQUAL_VALUES
        axis = Axis("", low - margin, high + margin)
        bottom = _DOTS_TOP + _ROW_HEIGHT * len(self.rows)

        reference_x = axis.to_pixel(self.reference, _DOTS_LEFT, _RIGHT)
        elements = [f'<path d="M{reference_x} {_DOTS_TOP}V{bottom}" stroke="{_REFERENCE_COLOUR}" {_DASHES}/>']
        for tick in (low, (low + high) / 2, high):
            label = f"{tick:,.0f}" if abs(high) >= _WHOLE_TICKS_FROM else f"{tick:.4g}"
            elements.append(_text(axis.to_pixel(tick, _DOTS_LEFT, _RIGHT), bottom + _TICK_LABEL_DROP, label))
        for position, (name, values) in enumerate(self.rows.items()):
            y = _DOTS_TOP + _ROW_HEIGHT * position + _ROW_HEIGHT // 2
            elements += _draw_dot_row(name, values, axis, y)
        return _svg(f"{self.title}: each fold, and the mean", bottom + _ROW_HEIGHT, elements)


def _draw_dot_row(name: str, values: Sequence[float], axis: Axis, y: int) -> list[str]:
    elements = [
        _grid_line(f"M{_DOTS_LEFT} {y}H{_RIGHT}"),
        _text(_DOTS_LEFT - 8, y + _HALF_TEXT_HEIGHT, name[:_MAX_NAME_CHARACTERS], anchor="end"),
    ]
    for value in values:
        x = axis.to_pixel(value, _DOTS_LEFT, _RIGHT)
        elements.append(f'<circle cx="{x}" cy="{y}" r="4" fill="{_COLOURS[0]}" opacity="0.5"/>')
    mean_x = axis.to_pixel(sum(values) / len(values), _DOTS_LEFT, _RIGHT)
    elements.append(f'<path d="M{mean_x} {y - 9}v18" stroke="{_COLOURS[1]}" stroke-width="3"/>')
    return elements


def _svg(title: str, height: int, elements: Iterable[str]) -> str:
    heading = _text(_LEFT, 18, title, anchor="start", attributes='font-weight="bold" font-size="14"')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" width="{_WIDTH}" role="img" '
        f'font-family="sans-serif" font-size="12" style="background:#fff"><title>{escape(title)}</title>'
        f"{heading}{''.join(elements)}</svg>"
    )


def _grid_line(path: str) -> str:
    return f'<path d="{path}" stroke="{_GRID_COLOUR}"/>'


def _text(x: float, y: float, text: str, anchor: str = "middle", attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" {attributes}>{escape(text)}</text>'
