"""The errors that we raise on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager


class RbncError(Exception):
    """The root of our errors. Its text is written for the user and names the cause."""


class Cancelled(RbncError):  # noqa: N818
    """The user stopped the job."""


@contextmanager
def about_sheet(name: object) -> Iterator[None]:
    """A block whose errors name the sheet."""
    try:
        yield
    except Cancelled:
        raise
    except RbncError as error:
        raise type(error)(f"Sheet {name}: {error}") from error
