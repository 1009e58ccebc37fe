"""SVG in millimetres."""

from html import escape
from pathlib import Path

from eesgen.artwork.panel import NM_PER_MM, VIEW, Artwork, Panel

_COLOURS = ("black", "red", "blue", "green", "orange", "purple", "teal", "brown")
_MM = "%.10g"


def write_svg(path: Path, panel: Panel) -> None:
    width, height = map(_mm, panel.extent_nm.tolist())
    # The lit side's sheet is painted last.
    numbers = range(len(panel.sheets), 0, -1)
    sheets = "".join(_sheet(panel, panel.sheets[number - 1], number) for number in numbers)
    path.write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'width="{width}mm" height="{height}mm" viewBox="0 0 {width} {height}">\n'
        f"<title>{panel.name}</title>\n<desc>{VIEW} Verdict: {escape(panel.verdict)}</desc>\n"
        f'{sheets}<g id="outline" fill="none" stroke="blue" '
        f'stroke-width="{_mm(panel.pitch_nm.min() // 1000)}">'
        f'<rect width="{width}" height="{height}"/></g>\n</svg>\n',
        encoding="ascii",
    )


def _sheet(panel: Panel, sheet: Artwork, number: int) -> str:
    is_alone = len(panel.sheets) == 1
    tag = "" if is_alone else f"_{number}"
    across, down = (panel.extent_nm // panel.copies).tolist()
    rings = sheet.rings
    points_mm = (rings.points[rings.is_edge] * (1, -1) + (0, down)) / NM_PER_MM
    form = " ".join(f"M{' '.join([_MM] * (2 * size - 2))}Z" for size in rings.sizes.tolist())
    outlines = form % tuple(points_mm.ravel().tolist())
    metal, shared = f'<path id="cell{tag}" fill-rule="evenodd" d="{outlines}"/>\n', ""
    if panel.is_array:
        columns, rows = map(range, panel.copies)
        row = "".join(f'<use xlink:href="#cell{tag}" x="{_mm(n * across)}"/>' for n in columns)
        shared = f'<defs>\n{metal}<g id="row{tag}">{row}</g>\n</defs>\n'
        metal = "".join(f'<use xlink:href="#row{tag}" y="{_mm(n * down)}"/>\n' for n in rows)
    paint = "" if is_alone else f' fill="{_COLOURS[number - 1]}" opacity="0.6"'
    # Without crispEdges, a renderer's smoothing leaves a pale line along each seam.
    return f'{shared}<g id="metal{tag}" shape-rendering="crispEdges"{paint}>\n{metal}</g>\n'


def _mm(length_nm: int) -> str:
    return _MM % (length_nm / NM_PER_MM)
