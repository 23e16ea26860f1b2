"""The hand-written backward passes, against autograd on the functions that the simulation uses."""

from dataclasses import replace

import pytest
import torch

from mocaptk.envs.state_space import ReferenceTable, StateSpace
from mocaptk.learn.algorithms import supertrack
from mocaptk.learn.modules.unrolled import SkipMlp, Unrolled
from mocaptk.learn.storage.trajectories import Steps, TrajectoryBuffer

ROWS, STEPS, BATCH = 12, 5, 7


@pytest.fixture
def parts():
    """A random table of two clips for a small creature, and networks that are far from zero."""
    torch.manual_seed(0)
    saturation, generator = torch.tensor([0, 0.1, 1, torch.inf]), torch.Generator()
    space = StateSpace(points=3, on_feet=2, saturation=saturation, fps=50)
    turns = torch.randn(ROWS, 1)
    table = ReferenceTable(
        space=space,
        fps=50,
        states=0.03 * torch.randn(ROWS, space.size),
        standing=0.03 * torch.randn(space.size),
        ahead=0.1 * torch.randn(ROWS, 2 * len(space.pose)),
        pd_targets=0.1 * torch.randn(ROWS, space.joints),
        moves=torch.cat([0.02 * torch.randn(ROWS, 2), turns.cos(), turns.sin()], dim=1),
        last=torch.tensor([7] * 8 + [11] * 4),
    )
    size = table.observe(table.states[0], torch.tensor(0)).numel()
    model = supertrack.world_model(space, (9, 8), generator)
    policy = supertrack.actor(space, size, (10, 6, 5), generator)
    with torch.no_grad():
        for weight in (*model.parameters(), *policy.parameters()):
            weight += 0.03 * torch.randn(weight.shape)
    return table, model, policy


def predicted(space, model, states, pd_targets):
    pd_errors = space.pd_errors(states, pd_targets)
    return states + model(torch.cat([states, space.contacts(states), pd_errors], dim=1))


def moved(space, states, moves):
    """`move_` in complex numbers."""
    count = space.span["root_y"].start
    flat = torch.complex(states[:, :count], states[:, count : 2 * count])
    origin, turn = torch.view_as_complex(moves.reshape(-1, 2, 2))[..., None].unbind(1)
    flat = (flat - origin * (torch.arange(count) == 0)) * turn.conj()
    return torch.cat([flat.real, flat.imag, states[:, 2 * count :]], dim=1)


def assert_near(gradients, expected, dtype):
    for own, due in zip(gradients, expected, strict=True):
        assert (own - due).norm() < (1e-4 if dtype == torch.float32 else 0.1) * due.norm()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_policy_gradient_is_autograds(parts, dtype):
    (table, model, policy), rows = parts, torch.randint(ROWS, (BATCH,))
    space, states = table.space, 0.03 * torch.randn(BATCH, table.space.size)
    loss = supertrack.PolicyLoss(table, model, policy, STEPS, BATCH, dtype, clip=torch.inf)
    cost, gradients = loss(states, rows)
    path = []
    for step in range(STEPS):
        aims = (rows + step).minimum(table.last[rows])
        actions = policy(table.observe(states, aims))
        states = predicted(space, model, states, table.pd_targets[aims] + actions)
        path.append((states, actions, table.states[aims], aims == rows + step))
        states = moved(space, states, table.moves[aims])
    costs = supertrack.rollout_cost(space, *map(torch.stack, zip(*path, strict=True)))
    assert float(cost) == pytest.approx(costs.mean().item(), rel=0.02)
    assert_near(gradients, torch.autograd.grad(costs.sum(), list(policy.parameters())), dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_model_gradient_is_autograds_and_stops_at_a_reset(parts, dtype):
    (table, model, _), shape = parts, (STEPS + 1, BATCH)
    space, continues = table.space, torch.rand(shape) < 0.8
    states, targets = (0.03 * torch.randn(*shape, size) for size in (space.size, space.joints))
    real = Steps(states, targets, torch.randint(ROWS, shape), continues)
    _, gradients = supertrack.ModelLoss(table, model, STEPS, BATCH, dtype)(real)
    total, own, counts = 0, states[0], torch.ones(BATCH, dtype=torch.bool)
    for step in range(STEPS):
        own = moved(
            space, predicted(space, model, own, targets[step]), table.moves[real.rows[step]]
        )
        counts = counts & continues[step]
        errors = ((own - states[step + 1]) / space.typical_step)[counts]
        losses = torch.nn.functional.smooth_l1_loss(errors, 0 * errors, reduction="none", beta=0.05)
        total += (losses * space.importance).sum()
    expected = torch.autograd.grad(total / STEPS / BATCH, list(model.parameters()))
    assert_near(gradients, expected, dtype)


def test_a_rollout_that_explodes_leaves_the_gradient_finite(parts):
    table, model, policy = parts
    with torch.no_grad():
        model.weights[0] *= 1e3
    table = replace(table, last=torch.full((ROWS,), ROWS - 1))
    loss = supertrack.PolicyLoss(table, model, policy, 40, BATCH, torch.float32)
    _, gradients = loss(table.states[:BATCH], torch.zeros(BATCH, dtype=torch.long))
    assert all(gradient.isfinite().all() for gradient in gradients)


@pytest.mark.parametrize("added", [3, 8, 21])
def test_replayed_steps_are_consecutive_and_never_overwritten(added):
    replay = TrajectoryBuffer(length=8, num_envs=2, state_size=1, joints=1)
    for time in range(added):
        rows = torch.tensor([time, 100 + time])
        replay.add(Steps(rows[:, None], rows[:, None], rows, rows > 0))
    rows = replay.draw(500, 3, torch.Generator().manual_seed(0)).rows
    assert (rows.diff(dim=0) == 1).all()
    assert set((rows % 100).flatten().tolist()) == set(range(max(added - 8, 0), added))


def test_a_row_with_a_large_gradient_counts_only_so_many_times_the_median():
    network = SkipMlp(torch.ones(3), [4], torch.ones(2), torch.Generator())
    inputs, unrolled = torch.randn(3, 3), Unrolled(network, 1, 3, 3, torch.float32)
    with torch.no_grad():
        unrolled.begin()
        unrolled.inputs[0] = inputs
        unrolled.forward(0)
        unrolled.backward(0, torch.tensor([[1.0, 0], [0, 2], [60, 80]]))
        unrolled.limit_rows(2.5)
        own = unrolled.gradients()
    limited = torch.tensor([[1.0, 0], [0, 2], [3, 4]])
    expected = torch.autograd.grad(network(inputs), list(network.parameters()), limited)
    torch.testing.assert_close(own, list(expected))
