"""The errors that reach users as a message rather than a traceback."""

import errno


class HelixboxError(Exception):
    """A failure that is explained in words. The command exits with status 1."""


class InputError(HelixboxError):
    """Bad input or usage: what is wrong, where, and what to do. The command exits with status 2."""

    def __init__(
        self,
        problem: str,
        *,
        source: str | None = None,
        line: int | None = None,
        record: str | None = None,
        remedy: str | None = None,
    ) -> None:
        super().__init__(problem)
        self.problem = problem
        self.source = source
        self.line = line
        self.record = record
        self.remedy = remedy

    def __str__(self) -> str:
        places = (
            self.source,
            None if self.line is None else f"line {self.line}",
            None if self.record is None else f"record {self.record!r}",
        )
        where = ", ".join(filter(None, places))
        message = f"{where}: {self.problem}" if where else self.problem
        return f"{message}. {self.remedy}" if self.remedy else message


class CancelledError(HelixboxError):
    """The job was stopped before it finished."""


class DiskFullError(HelixboxError):
    """Nothing was written, and the same step can succeed once there is space."""


class UnsuitableBoardError(HelixboxError):
    """This machine cannot run the job's tasks, for want of a program, say. Another may."""


def is_disk_full(error: BaseException) -> bool:
    """A quota that is used up counts too."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
