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
