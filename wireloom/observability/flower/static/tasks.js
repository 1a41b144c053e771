// Links the keys in Flower's table of tasks to their pages. The server puts each key on a line of its own.
"use strict";

$("#tasks-table").on("draw.dt", function () {
  const column = $("#tasks-table thead th").index($("#tasks-table thead th[data-column=args]"));
  for (const row of this.tBodies[0].rows) {
    const cell = row.cells[column];
    cell?.replaceChildren(
      ...cell.textContent.split("\n").map((line) => {
        const element = Object.assign(document.createElement(line.includes("/") ? "a" : "span"), { textContent: line });
        if (line.includes("/")) element.href = `/fleet/why?key=${encodeURIComponent(line)}`;
        return element;
      }),
    );
  }
});
