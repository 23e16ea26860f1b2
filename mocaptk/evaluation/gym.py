"""Evaluates a policy in a Gymnasium environment."""

from collections.abc import Sequence
from statistics import fmean

from mocaptk.envs.base import EnvConfig, Policy
from mocaptk.envs.gym.goals import GoalFunctions, is_goal_env
from mocaptk.envs.gym.recording import GymRecorder
from mocaptk.envs.gym.registry import SUCCESS_FLAGS
from mocaptk.envs.gym.task import GymTask
from mocaptk.envs.gym.vector import GymEpisode, VectorEnv, stacked
from mocaptk.evaluation.base import EpisodeRequest, Evaluation, Metrics, Playback, merits
from mocaptk.evaluation.metric import SHARE, Metric
from mocaptk.evaluation.motion_metrics import SUCCESS
from mocaptk.evaluation.verdict import Threshold, Verdict, judge, not_learned

RETURN = Metric("return", "", "higher", "progress")
SAFE_SUCCESS = Metric("safe_success", SHARE, "higher", "progress")
HIT = Metric("hit", SHARE, "higher"), Metric("hit_time", "steps", "lower")
EPISODE_STEPS = Metric("episode_steps", "steps")
DROPPED = Metric("dropped", "episodes", "lower")


class GymEvaluator:
    metrics: Sequence[Metric] = (SUCCESS, SAFE_SUCCESS, *HIT, RETURN, EPISODE_STEPS, DROPPED)
    options: Sequence[str] = ()
    check_episodes, cases = 32, 1

    def __init__(self, task: GymTask, has_reward: bool = True) -> None:
        """Imitation may not use the reward to choose a checkpoint, so it keeps its latest."""
        self._task, self._ranked, self.episode_steps = task, has_reward, task.spec.horizon

    def evaluate(
        self, policy: Policy, config: EnvConfig, diagnostics: bool = False, pushes: bool = False
    ) -> Evaluation:
        env = VectorEnv(self._task.spec, config, self._task.copy)
        episodes = env.run(lambda now: policy.act(now.observations))
        sound = [episode for episode in episodes if not episode.fault]
        metrics: Metrics = {
            "return": _mean([sum(episode.rewards) for episode in sound]),
            "episode_steps": _mean([len(episode.rewards) for episode in sound]),
            "dropped": len(episodes) - len(sound),
        }
        faults = [episode.fault for episode in episodes if episode.fault]
        return Evaluation(self._success(sound, len(episodes)) | metrics, faults=faults)

    def rank(self, metrics: Metrics) -> Sequence[float]:
        return merits(metrics, SAFE_SUCCESS, SUCCESS, DROPPED, RETURN) if self._ranked else ()

    def verdict(self, metrics: Metrics) -> Verdict:
        """By success, or else by the `reward_threshold` that the environment declares."""
        spec, earned = self._task.spec, metrics.get(RETURN.name)
        if earned is None:
            return not_learned("every episode broke down", "check the environment")
        advice = "give it more demonstrations" if spec.demos else "try another --seed"
        if SUCCESS.name in metrics:
            return judge(metrics, *(Threshold(m, 0.9, advice) for m in (SUCCESS, SAFE_SUCCESS)))
        if spec.probe.spec and (solved := spec.probe.spec.reward_threshold) is not None:
            return judge(metrics, Threshold(RETURN, solved, advice))
        message = (
            f"Its mean return is {RETURN.quantity(earned)}. {spec.name} has no success flag and no "
            "reward threshold to say whether it learned, so train on while curves.png still rises."
        )
        return Verdict(passed=None, message=message)

    def open(self, policy: Policy, request: EpisodeRequest) -> Playback[GymRecorder]:
        spaces, env = self._task.spec.spaces, self._task.drawable_copy()
        recorder = GymRecorder(env, request.seed)
        frames = recorder.play(lambda own: spaces.act(policy, own), request.steps(recorder.fps)[1])
        return Playback(frames, lambda: recorder)

    def _success(self, sound: list[GymEpisode], played: int) -> Metrics:
        """Success by the environment's own flag or else by its goals, if it has either."""
        spec = self._task.spec
        if flag := next((k for k in SUCCESS_FLAGS if any(k in each.info for each in sound)), None):
            results = [(bool(episode.info.get(flag)), episode.hit) for episode in sound]
        elif is_goal_env(spec) and not spec.spaces.is_discrete:
            goals = GoalFunctions(spec)
            results = [_by_goals(goals, episode) for episode in sound]
        else:
            return {}
        won = [episode for episode, (success, _) in zip(sound, results, strict=True) if success]
        hits = [hit for _, hit in results if hit]
        metrics: Metrics = {"success": len(won) / played, "hit": len(hits) / played}
        if any(episode.unsafe for episode in sound):
            metrics["safe_success"] = sum(not any(episode.unsafe) for episode in won) / played
        return metrics | {"hit_time": _mean(hits)}


def _by_goals(goals: GoalFunctions, episode: GymEpisode) -> tuple[bool, int | None]:
    """Whether it ended at its goal, and how many steps it took to get there first."""
    seen = stacked(episode.observations[1:])
    there = goals.reached(seen[:, goals.achieved], seen[:, goals.desired]).tolist()
    return there[-1], there.index(True) + 1 if any(there) else None


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
