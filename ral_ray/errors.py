"""Errors whose messages are written for the user."""

import sysconfig
import traceback
from pathlib import Path

LIBRARIES = (
    str(Path(__file__).parent),
    *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")),
    "<frozen",
)


class UserError(Exception):
    """A problem with the config, the data or the machine. Shown as one line, and never retried."""


class GpuError(UserError):
    """A GPU that torch cannot use. It ends the whole run, since every other trial would meet it too."""


class TrialError(Exception):
    """An error that a trial would meet again, as `describe_error` words it. It can always be pickled."""


def is_users_file(path: str) -> bool:
    return path.endswith(".py") and not path.startswith(LIBRARIES)


def describe_error(error: BaseException) -> str:
    """The traceback from the user's own first frame on. Its last line gives the reason."""
    if isinstance(error, TrialError):
        return str(error)
    described = traceback.TracebackException.from_exception(error)
    # The first frames may be the user's too, if a script of theirs started the sweep.
    ours = [at for at, frame in enumerate(described.stack) if frame.filename.startswith(LIBRARIES[0])]
    frames = described.stack[min(ours, default=0) :]
    own = [at for at, frame in enumerate(frames) if is_users_file(frame.filename)]
    if isinstance(error, UserError):
        return "".join([*traceback.format_list([frames[at] for at in own]), str(error)])
    described.stack = traceback.StackSummary.from_list(frames[min(own, default=0) :])
    return "".join(described.format()).strip()


def is_transient(error: BaseException) -> bool:
    """Whether another try may well succeed, as after a lost connection or a neighbour's use of memory."""
    return (
        isinstance(error, ConnectionError | TimeoutError | MemoryError)
        or "OutOfMemory" in type(error).__name__
    )
