import io
import subprocess
import sys

import pytest
import torch
from torch.nn.utils import parameters_to_vector

from mocaptk.learn.modules.networks import mlp
from mocaptk.learn.optim import Soap


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def test_soap_beats_adam_on_correlated_inputs():
    inputs = torch.randn(500, 16, generator=seeded()) * torch.logspace(0, -2, 16)
    inputs = inputs @ torch.linalg.qr(torch.randn(16, 16, generator=seeded(1)))[0]
    truth = torch.randn(16, 4, generator=seeded(2))
    ours, theirs = (torch.zeros(16, 4, requires_grad=True) for _ in range(2))
    soap, adam = Soap([ours], 0.03), torch.optim.Adam([theirs], 0.03)
    for _ in range(200):
        soap.minimise((inputs @ (ours - truth)).square().mean())
        adam.zero_grad()
        (inputs @ (theirs - truth)).square().mean().backward()
        adam.step()
    assert (ours - truth).norm() < 0.2 * (theirs - truth).norm()


INPUTS = torch.randn(64, 5, generator=seeded())


def network_and_optimiser():
    network = mlp([5, 7, 2], seeded())
    return network, Soap(network.parameters(), 0.01)


def loss_of(network):
    return (network(INPUTS) - INPUTS[:, :2].sin()).square().mean()


def assert_same_weights(first, second):
    torch.testing.assert_close(first.state_dict(), second.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("with_closure", [False, True])
def test_backward_and_step_equal_minimise(with_closure):
    (first, short), (second, usual) = network_and_optimiser(), network_and_optimiser()
    assert isinstance(usual, torch.optim.Optimizer)

    def closure():
        usual.zero_grad()
        (loss := loss_of(second)).backward()
        return loss

    for _ in range(45):  # past the first regular eigendecomposition
        short.minimise(expected := loss_of(first))
        if with_closure:
            with torch.no_grad():
                assert usual.step(closure) == expected
        else:
            closure()
            usual.step()
    assert_same_weights(first, second)
    assert all(weight.grad is None for weight in first.parameters())


def test_a_weight_without_a_gradient_is_left_alone():
    used, unused = (torch.ones(2, 2, requires_grad=True) for _ in range(2))
    optimiser = Soap([used, unused], 0.1)
    used.sum().backward()
    optimiser.step()
    assert (used < 1).all()
    assert (unused == 1).all()


def test_a_scheduler_sets_the_size_of_each_step():
    """Under a constant gradient, Adam moves each weight by the learning rate."""
    weights = torch.zeros(3, requires_grad=True)
    optimiser = Soap([weights], 0.1)
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimiser, 0.5)
    for _ in range(3):
        optimiser.zero_grad()
        weights.sum().backward()
        optimiser.step()
        scheduler.step()
    torch.testing.assert_close(weights.detach(), torch.full((3,), -(0.1 + 0.05 + 0.025)))


def test_each_parameter_group_has_its_own_learning_rate():
    slow, fast = (torch.zeros(3, requires_grad=True) for _ in range(2))
    optimiser = Soap([{"params": [slow]}, {"params": [fast], "lr": 0.5}], 0.1)
    optimiser.minimise((slow.exp() * fast.exp()).sum())
    assert [slow[0].item(), fast[0].item()] == pytest.approx([-0.1, -0.5])


@pytest.mark.parametrize("seed", range(10))
def test_no_step_is_far_longer_than_the_learning_rate(seed):
    """Repeated inputs and dead units leave axes without gradient, until the axes are refreshed."""
    generator = seeded(seed)
    network = mlp([6, 32, 32, 2], generator, last_gain=0.01)
    optimiser = Soap(network.parameters(), 3e-3)
    for _ in range(20):
        inputs = torch.randn(64, 4, generator=generator)[:, [0, 1, 0, 1, 2, 3]]
        targets = (inputs[:, 4:] - inputs[:, :2]).clamp(-1, 1)
        before = parameters_to_vector(network.parameters()).detach()
        optimiser.minimise((network(inputs) - targets).square().mean())
        step = parameters_to_vector(network.parameters()) - before
        assert step.square().mean().sqrt() < 3 * 3e-3


def test_a_saved_state_goes_on_exactly():
    (first, unbroken), (second, restored) = network_and_optimiser(), network_and_optimiser()
    for _ in range(21):
        unbroken.minimise(loss_of(first))
    unbroken.param_groups[0]["lr"] = 0.003
    torch.save([first.state_dict(), unbroken.state_dict()], file := io.BytesIO())
    weights, state = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    second.load_state_dict(weights)
    restored.load_state_dict(state)
    for _ in range(25):
        unbroken.minimise(loss_of(first))
        restored.minimise(loss_of(second))
    assert_same_weights(first, second)


def test_torch_s_compiler_is_never_imported():
    """Importing it would add seconds to every command."""
    program = """
import sys, torch
from mocaptk.learn.optim import Soap
weights = torch.ones(2, 2, requires_grad=True)
optimiser = Soap([weights], 0.1)
optimiser.minimise(weights.sum())
optimiser.zero_grad()
weights.sum().backward()
optimiser.step()
optimiser.load_state_dict(optimiser.state_dict())
assert "torch._dynamo" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
