"""The results for several treatments."""

from collections.abc import Iterator, Mapping
from typing import Any

from civlearn.errors import InputError
from civlearn.io.frames import find_name
from civlearn.presentation import Result


class Results(Mapping[str, Result]):
    """A read-only mapping from each treatment to its result, which holds the other treatments fixed.

    Examples:
        >>> import civlearn
        >>> data = civlearn.simulate("plurality", 2_000).data
        >>> list(civlearn.estimate(data, ["W"], "Y", instruments="X1"))
        ['W']
    """

    def __init__(self, results: Mapping[str, Result]) -> None:
        self._results = dict(results)

    def __getitem__(self, treatment: str) -> Result:
        try:
            return self._results[find_name(treatment, self._results, "treatment")]
        except InputError as error:
            raise KeyError(str(error)) from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def summary(self) -> str:
        """Each treatment's summary in turn."""
        return "\n\n".join(result.summary() for result in self.values())

    def to_dict(self) -> dict[str, dict[str, Any]]:
        """Each treatment's `Result.to_dict`."""
        return {name: result.to_dict() for name, result in self.items()}

    def __repr__(self) -> str:
        return self.summary()
