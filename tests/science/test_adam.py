"""The small networks' Adam against torch's own class."""

import copy

import torch

from ral_ray.features.adam import Adam
from ral_ray.features.hardware import moments_of


def test_it_takes_torchs_steps_and_goes_on_from_its_moments():
    torch.manual_seed(0)
    theirs = torch.nn.Sequential(torch.nn.Linear(5, 7), torch.nn.ReLU(), torch.nn.Linear(7, 2))
    ours, reference = copy.deepcopy(theirs), torch.optim.Adam(theirs.parameters(), 0.01, fused=True)
    for batch in torch.randn(4, 3, 9, 5):
        adam = Adam(ours.parameters(), 0.01)
        adam.restore(moments_of(reference))
        for inputs in batch:
            adam.descend(ours(inputs).square().mean())
            reference.zero_grad()
            theirs(inputs).square().mean().backward()
            reference.step()
        assert all(map(torch.equal, ours.parameters(), theirs.parameters()))
        assert {key: value.tolist() for key, value in adam.state().items()} == {
            key: value.tolist() for key, value in moments_of(reference).items()
        }
