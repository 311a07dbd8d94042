"""Identifies a model's content without loading it."""

from functools import cache
from pathlib import Path

from ral_ray.errors import UserError


@cache
def revision(model: str) -> str:
    """Changes when the model does, so that cached features of another version are never used."""
    folder = Path(model)
    if (folder / "config.json").is_file():
        stats = {path.name: path.stat() for path in sorted(folder.iterdir()) if path.is_file()}
        return str([(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()])

    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, "config.json")).parent.name
    except Exception as error:  # the hub's client lets those of its HTTP library through, as from a proxy
        reason = str(error).strip().partition("\n")[0]
        raise UserError(
            f"'{model}' is no model folder, and the model hub did not supply it: {reason} "
            "(HF_HUB_OFFLINE=1 uses a model that was downloaded before)"
        ) from None
