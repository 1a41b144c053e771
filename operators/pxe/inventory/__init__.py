"""Reading a list of machines from a CSV file, as people, spreadsheets and other tools save one.

`table` finds the header and the records, `columns` decides which column supplies which field, and `rows`
makes a machine of each record. Whatever leaves doubt is refused, and then nothing is applied.
"""

from collections.abc import Collection, Sequence

from . import columns, rows, table
from .columns import Choice
from .rows import Row, refuse

__all__ = ["Choice", "Row", "read", "refuse"]


def read(
    content: bytes,
    default_cluster: str,
    *,
    choices: Sequence[Choice] = (),
    fill_blank_clusters: bool = False,
    clusters: Collection[str] = (),
) -> tuple[list[Row], list[str]]:
    """The rows, and notes on how the file was read. Raises unless every row is good.

    `default_cluster` is for a file that names no cluster and, with `fill_blank_clusters`, for any row that
    names none. `clusters` are the fleet's, by whose names a column of clusters is known under any heading.
    """
    sheet = table.read(content, lambda cells: columns.required_among(cells, choices))
    mapping = columns.choose(sheet, choices, clusters, default_cluster)
    machines, skipped = rows.read(
        sheet, mapping, default_cluster, clusters, fill_blank_clusters=fill_blank_clusters
    )
    return machines, [*mapping.notes(), *skipped]
