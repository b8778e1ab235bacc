"""Charts as SVG. All text is escaped here."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

_WIDTH, _HEIGHT = 440, 320
_LEFT, _RIGHT, _TOP, _BOTTOM = 58, 420, 52, 274
_COLOURS = ("#1f5fa8", "#c8581b", "#2d8659", "#7a4fa3")


class _Chart:
    """Shows in a notebook. `svg` is its text, to write to a file or into a page."""

    @property
    def svg(self) -> str:
        raise NotImplementedError

    def _repr_svg_(self) -> str:
        return self.svg

    _repr_html_ = _repr_svg_


@dataclass(frozen=True)
class Line:
    name: str
    x: Any
    y: Any
    style: str = "solid"
    """Or "dashed" for a reference, or "dots"."""


@dataclass(frozen=True)
class Axis:
    title: str
    low: float = 0.0
    high: float = 1.0
    log: bool = False

    def share(self, value: float) -> float:
        value = min(self.high, max(self.low, value))
        scale = math.log if self.log else float
        return (scale(value) - scale(self.low)) / ((scale(self.high) - scale(self.low)) or 1)

    def ticks(self) -> list[float]:
        if self.log:
            powers = range(math.ceil(math.log10(self.low) - 1e-9), math.floor(math.log10(self.high) + 1e-9) + 1)
            return [10.0**power for power in powers[:: len(powers) // 7 + 1]]
        return [self.low + (self.high - self.low) * step / 5 for step in range(6)]


@dataclass(frozen=True)
class Plot(_Chart):
    title: str
    x: Axis
    y: Axis
    lines: Sequence[Line]

    @property
    def svg(self) -> str:
        parts = []
        for tick in self.x.ticks():
            x, _ = self._place(tick, self.y.low)
            parts += [f'<path d="M{x} {_TOP}V{_BOTTOM}" stroke="#e6e6e6"/>', _text(x, _BOTTOM + 16, f"{tick:.3g}")]
        for tick in self.y.ticks():
            _, y = self._place(self.x.low, tick)
            parts += [
                f'<path d="M{_LEFT} {y}H{_RIGHT}" stroke="#e6e6e6"/>',
                _text(_LEFT - 6, y + 4, f"{tick:.3g}", "end"),
            ]
        parts.append(_text((_LEFT + _RIGHT) / 2, _HEIGHT - 10, self.x.title))
        parts.append(_text(-(_TOP + _BOTTOM) / 2, 13, self.y.title, more='transform="rotate(-90)"'))
        legend = float(_LEFT)
        for number, line in enumerate(self.lines):
            colour = "#777" if line.style == "dashed" else _COLOURS[number % len(_COLOURS)]
            mark = {"solid": "━", "dashed": "┅", "dots": "●"}[line.style]
            parts += [self._draw(line, colour), _text(legend, 39, f"{mark} {line.name}", "start", f'fill="{colour}"')]
            legend += 26 + 6.4 * len(line.name)
        return _svg(self.title, _HEIGHT, parts)

    def _place(self, x: float, y: float) -> tuple[float, float]:
        return round(_LEFT + (_RIGHT - _LEFT) * self.x.share(x), 1), round(
            _BOTTOM - (_BOTTOM - _TOP) * self.y.share(y), 1
        )

    def _draw(self, line: Line, colour: str) -> str:
        points = [self._place(x, y) for x, y in zip(line.x, line.y, strict=True)]
        if line.style == "dots":
            return "".join(f'<circle cx="{x}" cy="{y}" r="4" fill="{colour}"/>' for x, y in points)
        stroke = 'stroke-dasharray="5 4"' if line.style == "dashed" else 'stroke-width="2"'
        return f'<polyline points="{" ".join(f"{x},{y}" for x, y in points)}" fill="none" stroke="{colour}" {stroke}/>'


@dataclass(frozen=True)
class DotPlot(_Chart):
    """A line for each of `rows`, with a dot for each value and a bar at their mean. `reference` is dashed."""

    title: str
    rows: Mapping[str, Sequence[float]]
    reference: float

    @property
    def svg(self) -> str:
        low, high = (end(value for values in self.rows.values() for value in values) for end in (min, max))
        margin = (high - low) / 20 or 0.01
        axis, left, bottom = Axis("", low - margin, high + margin), 190, 32 + 26 * len(self.rows)

        def place(value: float) -> float:
            return round(left + (_RIGHT - left) * axis.share(value), 1)

        parts = [f'<path d="M{place(self.reference)} 32V{bottom}" stroke="#777" stroke-dasharray="5 4"/>']
        for tick in (low, (low + high) / 2, high):
            parts.append(_text(place(tick), bottom + 16, f"{tick:,.0f}" if abs(high) >= 1000 else f"{tick:.4g}"))
        for number, (name, values) in enumerate(self.rows.items()):
            y = 45 + 26 * number
            parts += [f'<path d="M{left} {y}H{_RIGHT}" stroke="#e6e6e6"/>', _text(left - 8, y + 4, name[:30], "end")]
            parts += [
                f'<circle cx="{place(value)}" cy="{y}" r="4" fill="{_COLOURS[0]}" opacity="0.5"/>' for value in values
            ]
            parts.append(
                f'<path d="M{place(sum(values) / len(values))} {y - 9}v18" stroke="{_COLOURS[1]}" stroke-width="3"/>'
            )
        return _svg(f"{self.title}: each fold, and the mean", bottom + 26, parts)


def _svg(title: str, height: int, parts: Iterable[str]) -> str:
    heading = _text(_LEFT, 18, title, "start", 'font-weight="bold" font-size="14"')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" width="{_WIDTH}" role="img" '
        f'font-family="sans-serif" font-size="12" style="background:#fff"><title>{escape(title)}</title>'
        f"{heading}{''.join(parts)}</svg>"
    )


def _text(x: float, y: float, text: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" {more}>{escape(text)}</text>'
