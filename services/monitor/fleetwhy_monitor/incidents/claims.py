"""Which open incidents each device is in."""

from collections.abc import Iterable

from fleetwhy_monitor.incidents.problem import Deviation


class Claims:
    def __init__(self) -> None:
        self._of: dict[int, list[Deviation]] = {}

    def __contains__(self, device: int) -> bool:
        return device in self._of

    def devices(self) -> list[int]:
        return list(self._of)

    def add(self, problem: Deviation, devices: Iterable[int]) -> None:
        for device in devices:
            self._of[device] = sorted({*self._of.get(device, ()), problem}, key=_rank)

    def remove(self, problem: Deviation, devices: Iterable[int]) -> None:
        for device in devices:
            self._of[device].remove(problem)
            if not self._of[device]:
                del self._of[device]

    def on(self, devices: Iterable[int]) -> set[Deviation]:
        return {problem for device in self._of.keys() & devices for problem in self._of[device]}

    def hosts(self, devices: Iterable[int], guest: Deviation | None) -> dict[int, Deviation]:
        """By device: the latest other incident on it, against which a `guest` or a new one is measured.

        On the devices that they share, a later incident is measured against an earlier one, never the reverse.
        """
        hosts = {}
        for device in self._of.keys() & devices:
            problems = self._of[device]
            if earlier := problems[: problems.index(guest)] if guest and guest in problems else problems:
                hosts[device] = earlier[-1]
        return hosts


def _rank(problem: Deviation) -> int:
    return problem.rank
