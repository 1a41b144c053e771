"""Answers the annotation `question` on a Pod with the annotation `answer`."""

from wireloom import App, Context, Key, Kind

POD = Kind("v1", "Pod")
app = App()


@app.controller(POD)
def answering(ctx: Context, key: Key) -> None:
    pod = ctx.get(POD, key)
    if pod and (question := pod["metadata"].get("annotations", {}).get("question")):
        ctx.patch(pod, {"metadata": {"annotations": {"answer": question}}})
