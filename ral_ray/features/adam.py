"""Adam for small networks.

`torch.optim.Adam` loads torch's compiler, which doubles the start of a ranker's or agent's process. The
function behind that class does not, and takes the same steps.
"""

from collections.abc import Iterable

import torch
from torch.optim.adam import adam

from ral_ray.util.arrays import State, part


class Adam:
    """Every weight must take part in every loss."""

    def __init__(self, weights: Iterable[torch.Tensor], learning_rate: float) -> None:
        self._weights, self._learning_rate = list(weights), learning_rate
        self._moments = {
            "step": [weight.new_zeros(()) for weight in self._weights],
            "exp_avg": list(map(torch.zeros_like, self._weights)),
            "exp_avg_sq": list(map(torch.zeros_like, self._weights)),
        }

    def descend(self, loss: torch.Tensor) -> None:
        gradients = [each.contiguous() for each in torch.autograd.grad(loss, self._weights)]
        with torch.no_grad():
            adam(
                self._weights,
                gradients,
                self._moments["exp_avg"],
                self._moments["exp_avg_sq"],
                max_exp_avg_sqs=[],
                state_steps=self._moments["step"],
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self._learning_rate,
                weight_decay=0,
                eps=1e-8,
                maximize=False,
            )

    def state(self) -> State:
        return {
            f"adam/{index}/{name}": moment.to("cpu", copy=True).numpy()
            for name, moments in self._moments.items()
            for index, moment in enumerate(moments)
        }

    def restore(self, state: State) -> None:
        for key, moment in part("adam", state).items():
            index, name = key.split("/")
            self._moments[name][int(index)].copy_(torch.tensor(moment))
