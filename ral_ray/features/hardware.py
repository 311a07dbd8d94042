"""Chooses the device and number format. An actor sees only the GPUs that it was given."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from ral_ray.util.arrays import State, part
from ral_ray.util.streams import draw_seed

# cuDNN's attention builds a plan for every new shape, and batches grouped by length have hundreds.
torch.backends.cuda.enable_cudnn_sdp(False)


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def number_format(precision: str) -> torch.dtype:
    """bf16 only where it runs natively, since emulating it is slower than fp32."""
    if device().type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return torch.bfloat16 if native and precision != "fp32" else torch.float32


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """Lets torch's initialisers and dropout draw from a stream, and puts its generators back after."""
    with torch.random.fork_rng(devices=[torch.cuda.current_device()] if torch.cuda.is_initialized() else []):
        torch.manual_seed(draw_seed(rng))
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    """For small networks: threads gain nothing there, and their number would change the rounding."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def weights_of(module: torch.nn.Module) -> State:
    return {name: tensor.to("cpu", copy=True).numpy() for name, tensor in module.state_dict().items()}


def load_weights(module: torch.nn.Module, weights: State) -> None:
    module.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})


def moments_of(optimiser: torch.optim.Optimizer) -> State:
    return {
        f"adam/{index}/{name}": moment.to("cpu", copy=True).numpy()
        for index, moments in optimiser.state_dict()["state"].items()
        for name, moment in moments.items()
    }


def load_moments(optimiser: torch.optim.Optimizer, state: State) -> None:
    stored = optimiser.state_dict()
    for key, moment in part("adam", state).items():
        index, name = key.split("/")
        stored["state"].setdefault(int(index), {})[name] = torch.tensor(moment)
    optimiser.load_state_dict(stored)


def autocast(precision: str) -> torch.autocast:
    return torch.autocast(device().type, torch.bfloat16, enabled=number_format(precision) == torch.bfloat16)
