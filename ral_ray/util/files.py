"""Writes files so that neither a crash nor a command destroys anything.

Every command follows one rule: it replaces a file only if ral-ray wrote it and nobody has changed it since,
or if its content is safe elsewhere. A hidden ledger in the folder has the digests of what ral-ray wrote.
"""

import ctypes
import hashlib
import json
import os
import shutil
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import BinaryIO, Protocol

from ral_ray.errors import UserError

PARTIAL_SUFFIX = ".partial"
LEDGER, LEDGER_FORMAT = ".ral-ray-written.json", 1
KEPT = "kept"
LITTER = {"__pycache__", ".DS_Store", "Thumbs.db", LEDGER}  # what programs leave in a folder, not people


class Files(Protocol):
    """A folder or a bucket. Names have forward slashes, and a missing file reads as None."""

    def read(self, name: str) -> bytes | None: ...
    def write(self, name: str, content: bytes) -> None: ...
    def delete(self, name: str) -> None: ...


class LocalFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read(self, name: str) -> bytes | None:
        return path.read_bytes() if (path := self._folder / name).is_file() else None

    def write(self, name: str, content: bytes) -> None:
        write_atomically(self._folder / name, content)

    def delete(self, name: str) -> None:
        (self._folder / name).unlink()


class Ledger:
    """The digests of the files that ral-ray wrote in a folder. A damaged ledger vouches for nothing."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self.digests: dict[str, list[str]] = {}
        with suppress(ValueError, KeyError, TypeError):
            stored = json.loads(files.read(LEDGER) or b"")
            if stored["format"] == LEDGER_FORMAT:
                self.digests = dict(stored["sha256"])

    def vouches_for(self, name: str, digest: str) -> bool:
        return digest in self.digests.get(name, ()) or digest == _digest(b"")

    def enter(self, digests: Mapping[str, str], present: Mapping[str, str]) -> None:
        """Comes before the writing, and still vouches for the `present` files, so a kill disowns none."""
        for name, digest in digests.items():
            earlier = [known for known in self.digests.get(name, ()) if known == present.get(name) != digest]
            self.digests[name] = [*earlier, digest]
        self._files.write(LEDGER, json.dumps({"format": LEDGER_FORMAT, "sha256": self.digests}).encode())


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    """For ral-ray's own state. A file that people may edit goes through `output_file` or `publish_files`."""
    with _draft_of(path) as draft:
        with _synced(draft) as file:
            file.write(content)
        draft.replace(path)


def check_output(path: Path, unsaved: Callable[[], str | None] | None = None) -> None:
    """Refuses to go on if writing `path` would destroy something.

    `unsaved` is asked about a file that is not as ral-ray wrote it. It says what would be lost, or gives None
    if all of the content is recorded elsewhere.
    """
    if path.is_dir():
        raise UserError(f"{path} is a folder; give the name of a file")
    if not path.exists() or Ledger(LocalFiles(path.parent)).vouches_for(path.name, _file_digest(path)):
        return
    if reason := unsaved() if unsaved else "was not written by this ral-ray, or has been changed since":
        raise UserError(f"{path} {reason}; choose another name, or move or delete the file")


@contextmanager
def output_file(path: Path, unsaved: Callable[[], str | None] | None = None) -> Iterator[BinaryIO]:
    """A file that the user named. It takes the place of `path` once the block has ended well."""
    check_output(path, unsaved)
    with _draft_of(path) as draft:
        with _synced(draft) as file:
            yield file
        check_output(path, unsaved)  # somebody may have saved it meanwhile
        present = {path.name: _file_digest(path)} if path.exists() else {}
        Ledger(LocalFiles(path.parent)).enter({path.name: _file_digest(draft)}, present)
        draft.replace(path)


def publish_files(files: Files, contents: Mapping[str, bytes], obsolete: Iterable[str] = ()) -> list[str]:
    """Writes files whose names are fixed, and deletes the `obsolete` ones.

    There is no other name to choose here, so a file that is not as ral-ray wrote it is first copied to
    `kept/`. Returns the names of those copies, which the user must be told.
    """
    ledger, present, kept = Ledger(files), {}, []
    digests = {name: _digest(content) for name, content in contents.items()}
    for name in dict.fromkeys([*contents, *obsolete]):
        if (old := files.read(name)) is None:
            continue
        present[name] = digest = _digest(old)
        if digest != digests.get(name) and not ledger.vouches_for(name, digest):
            path = PurePosixPath(KEPT, name)
            kept.append(str(path.with_stem(f"{path.stem}-{digest[:8]}")))
            files.write(kept[-1], old)
    ledger.enter(digests, present)
    for name, content in contents.items():
        if present.get(name) != digests[name]:
            files.write(name, content)
    for name in present.keys() - contents.keys():
        files.delete(name)
    return kept


def changed_files(folder: Path) -> list[str]:
    """The files in a folder, at any depth, that are not as `output_folder` left them."""
    ledger = Ledger(LocalFiles(folder))
    return [name for name, digest in _digests_in(folder).items() if not ledger.vouches_for(name, digest)]


@contextmanager
def output_folder(folder: Path, check: Callable[[Path], None]) -> Iterator[Path]:
    """Gives the path of a draft to create, which replaces `folder` in one step once the block has ended well.

    `check` raises if the folder must not be replaced, and has the last word before it is.
    """
    from filelock import FileLock, Timeout

    folder, prefix = folder.resolve(), f".{folder.resolve().name}-"
    with _reporting_failure(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        for stale in folder.parent.glob(f".*{PARTIAL_SUFFIX}/lock"):  # left by a process that was killed
            if stale.parent.name.startswith(prefix):
                with suppress(Timeout), FileLock(stale, timeout=0):
                    shutil.rmtree(stale.parent, ignore_errors=True)
        (scratch := folder.with_name(f"{prefix}{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")).mkdir()
        try:
            with FileLock(scratch / "lock"):
                yield (draft := scratch / "new")
                Ledger(LocalFiles(draft)).enter(digests := _digests_in(draft), {})
                for name in digests:
                    with _synced(draft / name):
                        pass
                check(folder)
                _swap(draft, folder)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _swap(draft: Path, folder: Path) -> None:
    if not folder.exists():
        draft.rename(folder)
    elif not _exchanged(draft, folder):
        # Between these two steps the old folder has a name that people see, and that nothing clears away.
        aside = folder.rename(folder.with_name(f"{folder.name}-old-{uuid.uuid4().hex[:8]}"))
        try:
            draft.rename(folder)
        finally:
            aside.rename(draft if folder.exists() else folder)


def _exchanged(one: Path, other: Path) -> bool:
    """Python has no call that swaps two names at once. Windows and network file systems cannot do it."""
    if sys.platform == "win32":
        return False
    libc, first, second = ctypes.CDLL(None), os.fsencode(one), os.fsencode(other)
    at_working_folder, exchange = -100, 2
    if hasattr(libc, "renameat2"):
        return libc.renameat2(at_working_folder, first, at_working_folder, second, exchange) == 0
    return hasattr(libc, "renamex_np") and libc.renamex_np(first, second, exchange) == 0


@contextmanager
def _reporting_failure(folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # The Rust libraries that write weights and tokenizers raise no OSError.
        if not isinstance(error, OSError) and "(os error " not in str(error):
            raise
        reason = getattr(error, "strerror", None) or str(error)[-200:]
        raise UserError(f"cannot write {folder}: {reason}. Nothing there was changed") from error


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _synced(path: Path) -> Iterator[BinaryIO]:
    with path.open("ab") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def _digests_in(folder: Path) -> dict[str, str]:
    names = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if not path.is_dir())
    return {name.as_posix(): _file_digest(folder / name) for name in names if LITTER.isdisjoint(name.parts)}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
