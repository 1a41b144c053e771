"""Which probes to send to another host, and what their echoes show.

Time is counted in rounds of probes, so an agent that is starved of CPU does not take that for a cut.
"""

from ...apis.nephio import SMALLEST_MTU

_MEMORY = 5  # rounds for which an echo shows that its size passes
_SETTLING = 2  # rounds for which a finding must hold before it is reported
_LONGEST_HOLD_DOWN = 256
_STABLE = 1024  # rounds without a change, after which earlier falls are forgotten


class PathMtuSearch:
    """Follows the largest MTU, up to `wanted`, whose frames reach the far host and come back.

    `mtu` is None until that is known, and 0 while no frame passes.
    """

    def __init__(self, wanted: int) -> None:
        self.mtu: int | None = None
        self.round = 0
        self._wanted = wanted
        self._echoes: dict[int, int] = {}  # the last round that had an echo, by size
        self._largest = 0
        self._largest_since = _MEMORY  # The far host gets as long to begin as it would to resume.
        self._hold_down = _SETTLING

    def start_round(self) -> set[int]:
        """Returns the sizes to send. While all is well, that is only the wanted one."""
        self.round += 1
        self._echoes = {size: at for size, at in self._echoes.items() if self.round - at <= _MEMORY}
        self._note_largest()
        self._settle()
        if not self._largest:
            return {SMALLEST_MTU, self._wanted}
        return {self._largest, min(self._largest + 1, self._wanted), self._wanted}

    def note_echo(self, size: int, sent_in: int) -> bool:
        """Returns whether no larger size has passed lately, so that the search can go on from this one."""
        if size > self._wanted or not 0 <= self.round - sent_in <= _MEMORY:
            return False
        is_largest = size > self._largest
        self._echoes[size] = max(sent_in, self._echoes.get(size, 0))
        self._note_largest()
        if size == self._wanted and not self.mtu:
            self.mtu = size
        return is_largest

    def larger_sizes(self) -> set[int]:
        """Steps that double, so that each volley at least halves what is left to find."""
        return {self._largest + 2**power for power in range((self._wanted - self._largest).bit_length())}

    def _note_largest(self) -> None:
        if (largest := max(self._echoes, default=0)) != self._largest:
            self._largest, self._largest_since = largest, self.round

    def _settle(self) -> None:
        """Each fall makes the next rise wait longer, or a path that loses some fragments would oscillate."""
        age = self.round - self._largest_since
        if age >= _STABLE:
            self._hold_down = _SETTLING
        if age < (self._hold_down if self.mtu and self._largest > self.mtu else _SETTLING):
            return
        if self.mtu and 0 < self._largest < self.mtu:
            self._hold_down = min(4 * self._hold_down, _LONGEST_HOLD_DOWN)
        self.mtu = self._largest
