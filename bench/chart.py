"""The chart of docs/performance.md."""

from __future__ import annotations

import math

ROW, LEFT, DECADE = 24, 110, 220


def bars(ratios: dict[str, float]) -> str:
    """An SVG with a bar for each ratio, on a logarithmic axis that starts level with the peer."""
    height = ROW * (len(ratios) + 2)
    shapes = [f'<rect width="640" height="{height}" fill="white"/>']
    for tick in (1, 2, 5, 10, 20, 50, 100):
        x = LEFT + DECADE * math.log10(tick)
        shapes.append(f'<path d="M{x:.0f} {ROW}V{height - ROW}" stroke="#ddd"/>')
        shapes.append(f'<text x="{x:.0f}" y="{height - 8}" text-anchor="middle">{tick}×</text>')

    shapes.append(f'<text x="{LEFT}" y="16">Rollick\'s speed, in times the fastest peer\'s</text>')
    for row, (name, ratio) in enumerate(ratios.items(), 1):
        y, length = row * ROW + 16, DECADE * math.log10(ratio)
        shapes += [
            f'<text x="{LEFT - 8}" y="{y}" text-anchor="end">{name}</text>',
            f'<path d="M{LEFT} {y - 4}h{length:.0f}" stroke="#0072b2" stroke-width="16"/>',
            f'<text x="{LEFT + max(length, 0) + 6:.0f}" y="{y}">{ratio:.1f}</text>',
        ]
    head = f'viewBox="0 0 640 {height}" width="640" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {head}>', *shapes, "</svg>\n"])
