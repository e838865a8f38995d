"""What every computation that can fail returns."""

from abc import abstractmethod

from theory.base.results import Result


class Answer(Result):
    """It holds the best that was found, and `success` says whether that meets the tolerance."""

    @property
    @abstractmethod
    def success(self) -> bool: ...

    def to_dict(self) -> dict[str, object]:
        return super().to_dict() | {"success": self.success}
