"""The errors that we raise on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager


class RbncError(Exception):
    """The root of our errors. Its text is written for the user and names the cause."""


class Cancelled(RbncError):  # noqa: N818
    """The user stopped the job."""


class SheetError(RbncError):
    """What is wrong with one sheet of a series."""

    def __init__(self, sheet: object, reason: str) -> None:
        super().__init__(sheet, reason)
        self.sheet, self.reason = sheet, reason

    def __str__(self) -> str:
        return f"Sheet {self.sheet}: {self.reason}"


@contextmanager
def about_sheet(name: object) -> Iterator[None]:
    """A block whose errors are this sheet's."""
    try:
        yield
    except (Cancelled, SheetError):
        raise
    except RbncError as error:
        raise SheetError(name, str(error)) from error
