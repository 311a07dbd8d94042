"""Feature shards on disk, found by the texts and the settings that made them."""

import contextlib
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from ral_ray.atomic import write_atomically


def shard_path(feature_key: str, texts: Sequence[str]) -> Path:
    digest = hashlib.sha256(feature_key.encode())
    for text in texts:
        digest.update(f"\0{len(text)}\0{text}".encode())
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return home / "ral-ray" / "features-v1" / f"{digest.hexdigest()}.arrow"


def read_shard(path: Path) -> pa.Table | None:
    """None if the shard is missing or damaged; it is then computed again."""
    try:
        return pa.ipc.open_file(pa.memory_map(str(path))).read_all()
    except (OSError, pa.ArrowInvalid):
        return None


def write_shard(path: Path, shard: pa.Table) -> None:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, shard.schema) as writer:
        writer.write_table(shard)
    # A full or read-only cache only costs time.
    with contextlib.suppress(OSError):
        # Tokens give the texts away, so other users of the machine must not read them.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, memoryview(sink.getvalue()))
