"""Reading a list of machines from a CSV file, as people, spreadsheets and other tools save one.

`table` finds the header and the records, `columns` decides which column supplies which field, and `rows`
makes a machine of each record. Whatever leaves doubt is refused, and then nothing is applied.
"""

from .columns import Choice
from .rows import Row, read, refuse

__all__ = ["Choice", "Row", "read", "refuse"]
