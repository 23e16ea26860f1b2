"""Episodes that are played as they are watched, for each kind of task, and their controls."""

import cmath
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np
import torch

from mocaptk.arrays import Floats
from mocaptk.character.animation import Animation
from mocaptk.envs.base import EnvConfig, Policy
from mocaptk.envs.character import CharacterEnv, Part, Start
from mocaptk.envs.events import Pushes
from mocaptk.envs.tasks.calm import CalmTask
from mocaptk.envs.tasks.high_level import LatentTask
from mocaptk.envs.tasks.matching import MatchingTask
from mocaptk.errors import InputError
from mocaptk.evaluation.base import EpisodeRequest, Playback
from mocaptk.evaluation.calm import style_player
from mocaptk.evaluation.character import CharacterEvaluator
from mocaptk.evaluation.matching import play_frames
from mocaptk.exports.episodes import MAX_SECONDS
from mocaptk.motion.rotations import heading
from mocaptk.names import printable
from mocaptk.pretrained.getting_up import get_up_and_rejoin
from mocaptk.pretrained.tracker import fits
from mocaptk.retarget.edit.splice import aligned
from mocaptk.runs.run import Run
from mocaptk.viewer.figures import CharacterFigure, Frame
from mocaptk.viewer.gym import GymLive
from mocaptk.viewer.page import ERROR, INFO, WARNING, Page
from mocaptk.viewer.steering import Destination, Joystick, StyleMixer

_SIDES = {"Forward": 1, "Back": -1, "Left": 1j, "Right": -1j}
_USUAL_PUSH, _HARDEST_PUSH = 1, 6
"""The body's change of speed, in m/s."""
_FOLLOW_RATE = 4.0
"""The rad/s of the critically damped filter by which the camera follows."""


class Live(Protocol):
    @property
    def fps(self) -> float: ...

    def start(self, policy: Policy, seed: int) -> Iterator[None]:
        """Start an episode. Each item that is taken plays one more frame of it."""

    def show(self) -> None:
        """Draw the latest frame."""

    def status(self, is_over: bool) -> tuple[str, str]:
        """A sentence, and the colour of its card."""


def live_for(page: Page, run: Run, restart: Callable[[], None]) -> Live:
    """It adds its own controls to the page."""
    torch.set_num_threads(1)  # see learn/threads.py
    if run.method.is_gym:
        return GymLive(page.scene, run)
    if isinstance(run.task, MatchingTask):
        return _Matched(page, run, run.task)
    if isinstance(run.task, CalmTask | LatentTask):
        return _Styled(page, run, run.task)
    return _Evaluated(page, run, restart)


class _Actor:
    """A character's figure, with a place that follows it smoothly and does not trail it."""

    def __init__(self, figure: CharacterFigure, fps: float) -> None:
        self.figure, self._gain = figure, _FOLLOW_RATE / fps
        self._frame: Frame | None = None
        self.place, self._stride = cmath.inf + 0j, 0j

    def move(self, frame: Frame) -> None:
        self._frame, error = frame, complex(*frame.qpos[:2]) - self.place - self._stride
        if abs(error) > 2:  # as for a new episode
            self.place, self._stride = complex(*frame.qpos[:2]), 0j
        else:
            self.place += self._stride + 2 * self._gain * error
            self._stride += self._gain**2 * error

    def draw(self) -> None:
        if self._frame and self.figure.node.visible:
            self.figure.pose(self._frame)
            self._frame = None


class _Watcher(Part):
    """Joins a task's environment, to tell where its clip should be."""

    def __init__(self, env: CharacterEnv) -> None:
        self.env = env
        self._poses: Floats | None = None

    def reset(self, env: CharacterEnv, start: Start) -> None:
        self._start, self._poses = start, None

    def reference(self) -> Floats:
        """From where the episode started, or from where the character last stood up."""
        motions, row, pose = self.env.motions, self._start.rows[0], self._start.qpos[0].numpy()
        if self._poses is None:
            number, most = motions.clip[row], MAX_SECONDS * motions.character.fps
            poses = motions.clips[number].play(int(row - motions.first[number]), most).qpos
            self._poses = aligned(poses, 0, pose[:2], float(heading(pose[3:7])))
        return np.asarray(self._poses[min(int(self.env.age), len(self._poses) - 1)])


class _Simulated(ABC):
    """What simulated characters share: their figures, and pushes."""

    def __init__(self, page: Page, run: Run) -> None:
        self.page, self.run, self.fps = page, run, run.character.fps
        self.hint, self.gets_up = "", False
        self._actors: list[_Actor] = []
        mass = float(run.character.model.body_mass.sum())
        with page.gui.add_folder("Push"):
            hardest, usual = round(_HARDEST_PUSH * mass), round(_USUAL_PUSH * mass)
            self._impulse = page.gui.add_slider("Impulse (N s)", 0, hardest, 1, usual)
            page.on(page.gui.add_button_group("Towards", list(_SIDES)).on_click, self._push)
        self._switches = page.gui.add_folder("Show", expand_by_default=False, order=1e9)

    @abstractmethod
    def open(self, policy: Policy, seed: int) -> Playback[Animation]:
        """An episode of the run's task, with `events` in place of the task's own."""

    @property
    def events(self) -> dict[str, Callable[[CharacterEnv], Part]]:
        return {"push": Pushes, "viewer": self._watch}

    def _watch(self, env: CharacterEnv) -> Part:
        self._watcher = _Watcher(env)
        return self._watcher

    def start(self, policy: Policy, seed: int) -> Iterator[None]:
        self._playback = self.open(policy, self.run.config(1, "evaluation", seed).seed)
        first, scene, character = self._playback.result(), self.page.scene, self.run.character
        self._marks = first.marks[0]
        if not self._actors:
            figures = [CharacterFigure.of(scene, first)]
            if first.reference is not None:
                figures.insert(0, CharacterFigure(scene, "reference", character, blue=True))
            self._actors = [_Actor(figure, self.fps) for figure in figures]
            with self._switches:
                self.page.add_switches(*(figure.label for figure in figures))
        scene.aim([self._actors[-1].figure], float(heading(first.qpos[0, 3:7])))
        self._move()
        return map(self._move, self._playback.frames)

    def _move(self, _: None = None) -> None:
        env, (*others, own) = self._watcher.env, self._actors
        record = {key: rows[0].numpy() for key, rows in env.record().items()}
        qpos = env.sim.snapshot()[0, 1 : 1 + own.figure.model.nq].numpy()
        own.move(Frame(qpos, record.get("activations"), complex(record["push"]), self._marks))
        for other in others:
            ahead = record.get("next_reference")
            other.move(Frame(self._watcher.reference() if ahead is None else ahead))

    def show(self) -> None:
        self.page.scene.arrange([(actor.figure, actor.place) for actor in self._actors])
        for actor in self._actors:
            actor.draw()

    def status(self, is_over: bool) -> tuple[str, str]:
        if not is_over:
            is_down = self.gets_up and self._watcher.env.fallen
            return ("The pretrained tracker gets it up.", WARNING) if is_down else (self.hint, INFO)
        if self._watcher.env.fallen or not self._watcher.env.sim.snapshot()[0, 0]:
            return f"It fell. {self._playback.result().metrics.get('cause') or ''}", ERROR
        return "The episode is over.", INFO

    def _push(self, side: str) -> None:
        env = self._watcher.env
        facing = cmath.rect(1, float(heading(env.sim.state().qpos[0, 3:7].numpy())))
        env.part(Pushes).begin(self._impulse.value * _SIDES[side] * facing)


class _Evaluated(_Simulated):
    """The episode that the run's evaluator opens, on a chosen clip or steered if it can be."""

    def __init__(self, page: Page, run: Run, restart: Callable[[], None]) -> None:
        if not isinstance(evaluator := run.evaluator, CharacterEvaluator):
            raise InputError.at(run.folder, "only a CharacterEvaluator's episodes can be shown.")
        self._evaluator, self._joystick = evaluator, None
        names = evaluator.task.motions.clips if "--clip" in evaluator.options else ()
        self._clips = {printable(clip.name): clip.name for clip in names}
        self._clip = page.gui.add_dropdown("Clip", list(self._clips) or [""], visible=bool(names))
        page.on(self._clip.on_update, lambda _: restart())
        if "--path" in evaluator.options:
            self._joystick = Joystick(
                page, float(evaluator.task.motions.travel(run.character.fps).abs().max())
            )
        super().__init__(page, run)
        self.hint = Destination.HINT if self._joystick else "The policy is playing."
        self.gets_up = bool(names) and fits(run.character)

    def open(self, policy: Policy, seed: int) -> Playback[Animation]:
        request = EpisodeRequest(
            seed,
            MAX_SECONDS,
            MAX_SECONDS,
            clip=self._clips.get(self._clip.value),
            course=self._joystick.course if self._joystick else None,
            recovery=get_up_and_rejoin if self.gets_up else None,
        )
        task = replace(self._evaluator.task, events=self.events)
        return self._evaluator.play(task, policy, request)


class _Styled(_Simulated):
    """A character that is given a blend of two styles and, with a high-level policy, a place."""

    def __init__(self, page: Page, run: Run, task: CalmTask | LatentTask) -> None:
        can_travel = isinstance(task, LatentTask)
        self._task, self._mixer = task, StyleMixer(page, task.skills, can_travel)
        self._destination = Destination(page) if can_travel else None
        super().__init__(page, run)
        self.hint = Destination.HINT if can_travel else "Choose a style, or blend two."

    def open(self, policy: Policy, seed: int) -> Playback[Animation]:
        player = style_player(replace(self._task, events=self.events), policy, seed)
        player.start(self._mixer.style)
        if destination := self._destination:
            destination.clear()
        latents = player.skills.latents[player.skills.typicals()]

        def frames() -> Iterator[None]:
            while not player.recorder.fell and player.recorder.steps < MAX_SECONDS * self.fps:
                place = destination.ahead(player.place) if destination else None
                player.step(self._mixer.blend(latents), place)
                yield

        return Playback(frames(), player.recorder.animation)


class _Matched:
    """Learned motion matching, which has no physics."""

    def __init__(self, page: Page, run: Run, task: MatchingTask) -> None:
        self._page, self._task, self.fps = page, task, run.character.fps
        self._joystick = Joystick(page, float(task.database.entry_speeds.max()))
        figure = CharacterFigure(page.scene, "matched", run.character)
        self._actor = _Actor(figure, self.fps)
        page.scene.aim([figure])
        page.add_switches()

    def start(self, policy: Policy, seed: int) -> Iterator[None]:
        env = self._task.make(EnvConfig(1, seed))
        env.follow(self._joystick.course(self._task.database.pace))

        def move(_: None = None) -> None:
            self._actor.move(Frame(env.matcher.qpos()[0]))

        move()
        return map(move, play_frames(env, policy.act))

    def show(self) -> None:
        self._page.scene.arrange([(self._actor.figure, self._actor.place)])
        self._actor.draw()

    def status(self, is_over: bool) -> tuple[str, str]:
        return Destination.HINT, INFO
