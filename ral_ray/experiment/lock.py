"""Keeps two runs from writing to one output."""

import contextlib
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from ral_ray.errors import UserError
from ral_ray.experiment.store import Store

LOCK_NAME = ".lock"
LEASE_SECONDS = 30


@contextlib.contextmanager
def exclusive(store: Store) -> Iterator[None]:
    with _file_lock(store) if store.is_local else _lease(store):
        yield


@contextlib.contextmanager
def _file_lock(store: Store) -> Iterator[None]:
    """The operating system frees it when the process dies, however it dies."""
    try:
        held = FileLock(Path(store.address, LOCK_NAME)).acquire(blocking=False)
    except Timeout:
        raise UserError(f"{store.address} is in use by another run") from None
    with held:
        yield


@contextlib.contextmanager
def _lease(store: Store) -> Iterator[None]:
    """Object storage has no locks, so the holder keeps renewing a note that soon runs out."""
    holder, released = uuid.uuid4().hex, threading.Event()

    def refuse_if_held_by_another() -> None:
        owner, expiry = (store.read(LOCK_NAME) or b"nobody 0").decode().split()
        if owner != holder and float(expiry) > time.time():
            raise UserError(f"{store.address} is in use by another run, or was in the last {LEASE_SECONDS} s")

    def hold_for(seconds: float) -> None:
        store.write(LOCK_NAME, f"{holder} {time.time() + seconds}".encode())

    def keep_renewing() -> None:
        while not released.wait(LEASE_SECONDS / 5):
            with contextlib.suppress(OSError):
                hold_for(LEASE_SECONDS)

    refuse_if_held_by_another()
    hold_for(LEASE_SECONDS)
    time.sleep(1)  # of two runs that start together, the later writer wins
    refuse_if_held_by_another()
    renewer = threading.Thread(target=keep_renewing, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
        hold_for(0)
