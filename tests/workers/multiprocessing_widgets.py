"""Notes on each Widget what functions and classes of this file have made of its size, in other processes."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from wireloom import App, Kind

WIDGET = Kind("example.com/v1", "Widget")
EDITION = "first"
app = App()


@dataclass
class Result:
    text: str


def double(size):
    return Result(f"{EDITION} {size * 2}")


@app.controller(WIDGET)
def multiprocessing_widget(ctx, key):
    if not (widget := ctx.get(WIDGET, key)) or widget["metadata"].get("annotations"):
        return
    size, context = widget["spec"]["size"], multiprocessing.get_context(key.name)
    with ProcessPoolExecutor(1, mp_context=context) as executor:
        results = [executor.submit(double, size).result()]
    with context.Pool(1) as pool:  # It would wait for ever if its process could not import `double`.
        results.append(pool.apply_async(double, [size + 1]).get(timeout=50))
    ctx.patch(widget, {"metadata": {"annotations": {"results": ", ".join(one.text for one in results)}}})
