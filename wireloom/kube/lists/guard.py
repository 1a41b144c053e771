"""Telling a list that will never end from one that is only long."""

from ...model.objects import Object
from ..limits import OverLimit, too_long, too_many

LONGEST_LIST = 8 << 30  # the most that etcd is meant to hold
MOST_OBJECTS = 1_000_000
MOST_UNPAGED_OBJECTS = 250_000  # Kubernetes supports 150,000 Pods.
FEWEST_PER_PAGE = 10

_MOST_SHORT_PAGES = 1000
_MOST_REPEATS = 16  # Some aggregated APIs list a name once for each of their sources.


class ListGuard:
    """Follows one list through its pages, and raises OverLimit."""

    def __init__(self) -> None:
        self.count = 0
        self.size = 0
        self.page_count = 0  # The `page_` figures are of the page that is being read.
        self.page_size = 0
        self._tokens: set[int] = set()
        self._landmark: object = None
        self._repeats = 0

    def add(self, items: list[Object], size: int) -> None:
        """`size` is that of the objects' JSON."""
        for item in items:
            self._look_for_cycle(item)
        self.size += size
        self.page_size += size
        self.page_count += len(items)
        if self.size > LONGEST_LIST:
            raise too_long("a list", LONGEST_LIST)
        if self.count > MOST_OBJECTS:
            raise too_many("a list", MOST_OBJECTS, "objects")
        if self.page_count > MOST_UNPAGED_OBJECTS:
            raise too_many("a page", MOST_UNPAGED_OBJECTS, "objects")

    def turn_page(self, token: str) -> None:
        self.page_count = self.page_size = 0
        if hash(token) in self._tokens:
            raise OverLimit("a list that does not end: it repeats a continue token, and the limit is one use")
        self._tokens.add(hash(token))
        if len(self._tokens) > _MOST_SHORT_PAGES + self.count // FEWEST_PER_PAGE:
            raise too_many("a list", _MOST_SHORT_PAGES, "nearly empty pages")

    def _look_for_cycle(self, item: Object) -> None:
        """Brent's method, which remembers one name: that of the object at the last power of two."""
        metadata = item.get("metadata")
        name = (metadata.get("name"), metadata.get("namespace")) if isinstance(metadata, dict) else ()
        self.count += 1
        if self.count.bit_count() == 1:
            self._landmark, self._repeats = name, 1
        elif name == self._landmark:
            self._repeats += 1
            if self._repeats > _MOST_REPEATS:
                raise too_many("a list", _MOST_REPEATS, "objects with one name")


def token_of(page: Object) -> str:
    match page:
        case {"metadata": {"continue": str(token)}}:
            return token
    return ""
