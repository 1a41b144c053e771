// Additions to Flower's table of tasks.
"use strict";

// A link's search begins on the first page, and not on that of the last visit, which may be past its end.
$("#tasks-table").on("stateLoadParams.dt", (_event, _settings, saved) => {
  if (location.search) saved.start = 0;
});

// The Back button would otherwise bring back the link's search, in place of the one that was typed since.
$(document).on("input", ".dataTables_filter input", () => history.replaceState(null, "", location.pathname));

$("#tasks-table").on("init.dt", () => $(".dataTables_filter input").attr("placeholder", "Key or error, or state:FAILURE"));

// Each key leads to its own page. The server puts one on each line.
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
