"""One bar chart of messages per CPU second."""

from html import escape
from statistics import median

from benchmarks.landing.lineup import CONTESTANTS, WORKLOADS
from benchmarks.landing.results import Results

_WIDTH, _LEFT, _LONGEST, _ROW = 760, 230, 440, 22
_TITLE = "Messages per CPU second, without start-up (median, and lowest to highest)"


def svg(results: Results) -> str:
    groups = _rates(results)
    scale = _LONGEST / max((max(rates) for bars in groups.values() for rates in bars.values()), default=1)
    parts, y = [f'<text x="16" y="26" font-size="15" font-weight="600">{_TITLE}</text>'], 26
    for title, bars in groups.items():
        y += _ROW + 10
        parts.append(f'<text x="16" y="{y}" font-weight="600">{escape(title)}</text>')
        for name, rates in bars.items():
            y += _ROW
            parts.append(_bar(name, rates, y, scale))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {y + 20}" role="img"'
        f' font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">\n<title>{_TITLE}</title>\n'
        '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def _rates(results: Results) -> dict[str, dict[str, list[float]]]:
    groups: dict[str, dict[str, list[float]]] = {}
    for key, workload in WORKLOADS.items():
        for name in workload.contestants:
            entry = results.get(key, {}).get(name)
            if entry and not entry.failure and min(seconds := entry.per_message("cpu")) > 0:
                groups.setdefault(workload.title, {})[name] = [1 / each for each in seconds]
    return groups


def _bar(name: str, rates: list[float], y: int, scale: float) -> str:
    low, middle, high = (_LEFT + pick(rates) * scale for pick in (min, median, max))
    colour = "#1f6feb" if name == "gate" else "#afb8c1"
    return (
        f'<text x="{_LEFT - 8}" y="{y}" text-anchor="end">{escape(CONTESTANTS[name].title)}</text>'
        f'<rect x="{_LEFT}" y="{y - 13}" width="{middle - _LEFT:.1f}" height="16" fill="{colour}"/>'
        f'<path d="M{low:.1f} {y - 5}H{high:.1f}" stroke="#1f2328"/>'
        f'<text x="{high + 6:.1f}" y="{y}">{median(rates):,.0f}</text>'
    )
