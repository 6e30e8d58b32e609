"""Time against rows updated, on logarithmic axes, as SVG."""
from math import ceil, floor, log10

# The ways drawn: their labels and colours.
LINES = {
    "CONCURRENTLY": ("CONCURRENTLY", "#999999"),
    "REFRESH": ("REFRESH MATERIALIZED VIEW", "#333333"),
    "pg_ivm": ("pg_ivm", "#d55e00"),
    "by hand": ("hand-written delta", "#009e73"),
    "AUTO": ("managed_models", "#0072b2"),
}
PLOT_WIDTH, PLOT_HEIGHT = 330, 260
LEFT, RIGHT, TOP, BOTTOM = 65, 35, 35, 80


def _text(x, y, content, anchor="middle", extra=""):
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{extra}>{content}</text>'


def _panel(title, results, decades):
    def x(rows):
        return PLOT_WIDTH * log10(rows / min(results)) / log10(max(results) / min(results))

    def y(elapsed):
        return PLOT_HEIGHT * (decades[-1] - log10(elapsed)) / (decades[-1] - decades[0])

    yield _text(PLOT_WIDTH / 2, -15, title, extra=' font-weight="bold"')
    yield _text(PLOT_WIDTH / 2, PLOT_HEIGHT + 38, "rows updated")
    for elapsed in (10 ** decade for decade in decades):
        yield f'<path d="M0 {y(elapsed):.1f}h{PLOT_WIDTH}" stroke="#e4e4e4"/>'
        yield _text(-8, y(elapsed) + 4, f"{elapsed:g} ms" if elapsed < 1000 else f"{elapsed / 1000:g} s", "end")
    for rows in results:
        yield _text(x(rows), PLOT_HEIGHT + 18, f"{rows:,}")
    for way, (_, colour) in LINES.items():
        points = [(x(rows), y(times[way])) for rows, times in results.items() if way in times]
        path = " ".join(f"{left:.1f},{top:.1f}" for left, top in points)
        yield f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{3 if way == "AUTO" else 1.5}"/>'
        yield from (f'<circle cx="{left:.1f}" cy="{top:.1f}" r="3" fill="{colour}"/>' for left, top in points)


def _legend(ways, top):
    left = LEFT
    for label, colour in (LINES[way] for way in reversed(LINES) if way in ways):
        yield f'<path d="M{left} {top - 4}h18" stroke="{colour}" stroke-width="3"/>'
        yield _text(left + 23, top, label, "start")
        left += 42 + round(len(label) * (7.6 if label.isupper() else 7.2))


def draw(panels):
    """From {title: {rows updated: {way: milliseconds}}}."""
    drawn = [(way, log10(elapsed)) for results in panels.values() for times in results.values()
             for way, elapsed in times.items() if way in LINES]
    ways, logarithms = zip(*drawn)
    decades = range(floor(min(logarithms)), ceil(max(logarithms)) + 1)
    step, height = LEFT + PLOT_WIDTH + RIGHT, TOP + PLOT_HEIGHT + BOTTOM
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{step * len(panels)}" height="{height}" '
             'font-family="sans-serif" font-size="12">', '<rect width="100%" height="100%" fill="white"/>']
    for position, (title, results) in enumerate(panels.items()):
        parts.append(f'<g transform="translate({LEFT + position * step} {TOP})">')
        parts += [*_panel(title, results, decades), "</g>"]
    return "\n".join([*parts, *_legend(ways, height - 14), "</svg>\n"])
