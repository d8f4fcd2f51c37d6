"""For `benchmarks.causes`: how well confidences hold."""

import numpy as np

_EDGES = (0.01, 0.1, 0.3, 0.5, 0.7, 0.85, 0.95, 1.0)
_FEWEST = 10


def calibration_plot(by_tickets) -> str:
    """An SVG of how often a cause was right, against its confidence."""

    def at(confidence, right):
        return f"{50 + 300 * confidence:.0f},{320 - 300 * right:.0f}"

    def text(x, y, words, more='text-anchor="middle"'):
        return f'<text x="{x:.0f}" y="{y:.0f}" {more}>{words}</text>'

    parts = [
        '<rect width="380" height="370" fill="white"/>',
        f'<path d="M{at(0, 1)} L{at(0, 0)} L{at(1, 0)} M{at(0, 0)} L{at(1, 1)}" fill="none" stroke="#aaa"/>',
        text(200, 358, "Confidence (synthetic plants)"),
        text(-170, 14, "Share that was right", 'text-anchor="middle" transform="rotate(-90)"'),
    ]
    for tick in (0, 0.25, 0.5, 0.75, 1):
        parts += [text(50 + 300 * tick, 336, tick), text(45, 324 - 300 * tick, tick, 'text-anchor="end"')]
    for place, (tickets, colour) in enumerate(zip(by_tickets, ("#d55e00", "#009e73", "#0072b2"), strict=False)):
        confidence, right = np.array(by_tickets[tickets]).T
        bins = np.digitize(confidence, _EDGES)
        full = [bins == index for index in range(1, len(_EDGES)) if (bins == index).sum() >= _FEWEST]
        points = [at(confidence[each].mean(), right[each].mean()) for each in full]
        parts.append(f'<polyline points="{" ".join(points)}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts += [f'<circle r="3" transform="translate({point})" fill="{colour}"/>' for point in points]
        parts.append(text(215, 270 + 17 * place, f"Tickets per cause: {tickets or 'all'}", f'fill="{colour}"'))
    head = '<svg xmlns="http://www.w3.org/2000/svg" width="380" height="370" font-family="sans-serif" font-size="12">'
    return "\n".join([head, *parts, "</svg>\n"])
