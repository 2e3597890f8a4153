"""Write a command's table and plot, overwriting nothing unasked."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from pymc_afts.files import replacing


def require_writable(options: dict[str, Any]) -> None:
    """Fail before the work, not after it."""
    paths = [options[name] for name in ("output", "plot", "save") if options.get(name)]
    if len({path.resolve() for path in paths}) < len(paths):
        raise ValueError("Two of the outputs name the same file.")
    for path in paths:
        if path.exists() and not options["force"]:
            raise ValueError(f"{path} exists. Pass --force to overwrite it.")
        if not path.resolve().parent.is_dir():
            raise ValueError(f"There is no folder {path.parent} to write in.")
    if options.get("plot") and options["plot"].suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError("--plot must end in .png, .pdf or .svg.")


def layout_of(options: dict[str, Any]) -> str:
    suffix = options["output"].suffix.lower()[1:] if options["output"] else ""
    return options["layout"] or (suffix if suffix in ("csv", "json") else "table")


def emit(
    table: Any,
    options: dict[str, Any],
    series: Any = None,
    text: str | None = None,
    units: str = "",
) -> None:
    """Write a table, or else `text`. CSV and JSON name the `series` and `units` in each row."""
    if (layout := layout_of(options)) == "table":
        text = f"{text or table.to_string(float_format='{:.5g}'.format)}\n"
    else:
        rows = table.set_axis(table.index.astype(str)).reset_index()
        rows.columns = [" ".join(map(str, c)).strip() if isinstance(c, tuple) else c for c in rows]
        if units:
            rows["units"] = units
        if series is not None:
            rows.insert(0, "series", str(series))
        text = _as_json(rows) if layout == "json" else _as_csv(rows)
    if options["output"]:
        with replacing(options["output"]) as partial:
            partial.write_text(text, encoding="utf-8")
    else:
        click.echo(text, nl=False)


def save_plot(path: Path | None, draw: Callable[[], Any]) -> None:
    if path:
        import matplotlib.pyplot as plt

        plt.switch_backend("agg")
        draw()
        with replacing(path) as partial:
            plt.savefig(partial, format=path.suffix.lower()[1:], dpi=150)


def _as_json(rows: Any) -> str:
    records = rows.astype(object).where(rows.notna(), None).to_dict("records")
    return json.dumps(records, indent=1, default=lambda number: number.item()) + "\n"


def _as_csv(rows: Any) -> str:
    return rows.map(_inert).rename(columns=_inert).to_csv(index=False, lineterminator="\n")


def _inert(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula stays text."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
