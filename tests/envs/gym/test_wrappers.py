import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import mocaptk.gym


@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric and normalized)")
@pytest.mark.parametrize("name", ["Track", "Steer", "Matching", "Heading", "Location"])
def test_a_character_s_task_passes_gymnasium_s_checker(name):
    check_env(gymnasium.make(f"mocaptk/{name}-v0").unwrapped, skip_render_check=True)


def test_a_vector_environment_restarts_on_the_step_after_an_end(walker):
    envs, policy = gymnasium.make_vec("mocaptk/Run-v0", 3, run=walker), mocaptk.load_policy(walker)
    seen, _ = envs.reset(seed=0)
    assert np.array_equal(seen, envs.reset(seed=0)[0])
    ended, falls = np.zeros(3, bool), np.zeros(3)
    for _ in range(40):
        seen, rewards, terminated, truncated, _ = envs.step(policy(seen) + np.c_[[0, 0, 1.0]])
        assert seen in envs.observation_space
        assert np.array_equal(rewards == 0, ended)
        ended = terminated | truncated
        falls += terminated
    assert falls[0] == falls[1] == 0 < 1 < falls[2]


@pytest.mark.parametrize("name", ["Track", "Steer", "Matching", "Location"])
def test_a_vector_environment_agrees_with_gymnasium_s_own(store, name):
    ours, theirs = (
        gymnasium.make_vec(f"mocaptk/{name}-v0", 3, mode, store=store, max_episode_steps=3)
        for mode in ("vector_entry_point", "sync")
    )
    still = np.zeros(ours.action_space.shape, "f4")

    def both(call):
        """Each is given its own options, since Gymnasium takes the mask out of them."""
        got, due = call(ours), call(theirs)
        np.testing.assert_allclose(got[0], due[0], atol=1e-3)
        np.testing.assert_equal(got[2:4], due[2:4])
        return got

    seen = both(lambda envs: envs.reset(seed=[7, 3, 7]))[0]
    assert seen[0] == pytest.approx(seen[2], abs=1e-5)
    assert not np.allclose(seen[0], seen[1])
    both(lambda envs: envs.step(still))
    mask = np.array([False, True, False])
    both(lambda envs: envs.reset(seed=[None, 5, None], options={"reset_mask": mask}))
    both(lambda envs: envs.step(still))
    assert both(lambda envs: envs.step(still))[3].tolist() == [True, False, True]
    assert ours.step(still)[3].tolist() == [False, True, False]
    assert [ours.step(still)[3][0] for _ in range(3)] == [False, False, True]
    with pytest.raises(mocaptk.InputError, match="list of 3"):
        ours.reset(seed=[1, 2])
    with pytest.raises(mocaptk.InputError, match="3 booleans"):
        ours.reset(options={"reset_mask": np.array([0, 1, 2])})
