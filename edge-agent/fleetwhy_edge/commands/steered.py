"""What stands in for a program's session after a command."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fleetwhy_edge.threshold import apply_threshold
from fleetwhy_schemas.command import SetThreshold


class Thresholded:
    def __init__(self, session: Any, threshold: SetThreshold, classes: tuple[str, ...]) -> None:
        self._session, self._threshold, self._classes = session, threshold, classes
        self._places = {each.name: at for at, each in enumerate(session.get_outputs())}

    def run(self, names: Sequence[str] | None, feed: Mapping[str, Any], options: Any = None) -> Any:
        outputs = self._session.run(None, feed, options)
        if len(outputs[0]):
            outputs = apply_threshold(outputs, self._threshold, self._classes)
        return [outputs[self._places[name]] for name in names] if names else outputs

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)


class Backed:
    """A call that only the new session fails on is answered by the previous one."""

    def __init__(self, session: Any, previous: Any, failed: Callable[[Exception], None]) -> None:
        self._session, self._previous, self._failed = session, previous, failed

    def run(self, names: Sequence[str] | None, feed: Mapping[str, Any], options: Any = None) -> Any:
        try:
            return self._session.run(names, feed, options)
        except Exception as error:
            failure = error
        outputs = self._previous.run(names, feed, options)
        self._failed(failure)
        return outputs

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)
