"""Episodes that are played as they are watched, for each kind of task, and their controls."""

import cmath
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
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
from mocaptk.viewer.falls import collapse, get_up
from mocaptk.viewer.figures import CharacterFigure, Frame
from mocaptk.viewer.gym import GymLive
from mocaptk.viewer.page import ERROR, INFO, WARNING, Page
from mocaptk.viewer.steering import Destination, Joystick, StyleMixer

_SIDES = {"Forward": 1, "Back": -1, "Left": 1j, "Right": -1j}
_USUAL_PUSH, _HARDEST_PUSH = 1, 6
"""The body's change of speed, in m/s."""
_GETTING_UP = "The pretrained tracker gets it up.", WARNING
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
    """What simulated characters share: their figures, pushes and falls."""

    def __init__(
        self, page: Page, run: Run, hint: str, destination: Destination | None, is_endless: bool
    ) -> None:
        """If the task `is_endless`, a character that has got up is led into a new episode."""
        self.page, self.run, self.fps = page, run, run.character.fps
        self._hint, self._destination = (Destination.HINT if destination else hint), destination
        self._rejoins = is_endless and fits(run.character)
        self._actors: list[_Actor] = []
        mass = float(run.character.model.body_mass.sum())
        with page.gui.add_folder("Push"):
            hardest, usual = round(_HARDEST_PUSH * mass), round(_USUAL_PUSH * mass)
            self._impulse = page.gui.add_slider("Impulse (N s)", 0, hardest, 1, usual)
            page.on(page.gui.add_button_group("Towards", list(_SIDES)).on_click, self._push)
        self._switches = page.gui.add_folder("Show", expand_by_default=False, order=1e8)

    @abstractmethod
    def open(self, policy: Policy, seed: int, after_fall: bool = False) -> Playback[Animation]:
        """An episode of the run's task, with `events` in place of the task's own."""

    @property
    def events(self) -> dict[str, Callable[[CharacterEnv], Part]]:
        return {"push": Pushes, "viewer": self._watch}

    def _watch(self, env: CharacterEnv) -> Part:
        self._watcher = _Watcher(env)
        return self._watcher

    def start(self, policy: Policy, seed: int) -> Iterator[None]:
        if self._destination:
            self._destination.clear()
        seed = self.run.config(1, "evaluation", seed).seed
        playback, scene, character = self.open(policy, seed), self.page.scene, self.run.character
        first = playback.result()
        self._marks, self._status = first.marks[0], (self._hint, INFO)
        if not self._actors:
            figures = [CharacterFigure.of(scene, first)]
            if first.reference is not None:
                figures.insert(0, CharacterFigure(scene, "reference", character, blue=True))
            self._actors = [_Actor(figure, self.fps) for figure in figures]
            with self._switches:
                self.page.add_switches(*(figure.label for figure in figures))
        scene.aim([self._actors[-1].figure], float(heading(first.qpos[0, 3:7])))
        self._move()
        return self._frames(playback, partial(self.open, policy, seed, after_fall=True))

    def _frames(
        self, playback: Playback[Animation], reopen: Callable[[], Playback[Animation]]
    ) -> Iterator[None]:
        while True:
            for _ in playback.frames:  # those of a clip include its own getting up
                self._status = _GETTING_UP if self._watcher.env.fallen else (self._hint, INFO)
                self._move()
                yield
            if not (self._watcher.env.fallen and self._rejoins):
                break
            fallen, playback = self._watcher.env.sim.snapshot(), reopen()
            if not (yield from get_up(self._watcher.env, fallen, self._move)):
                self._status = "It could not get up.", ERROR
                return
        played, self._status = playback.result(), ("The episode is over.", INFO)
        if self._watcher.env.fallen or played.real_frames < len(played.qpos):
            self._status = f"It fell. {played.metrics.get('cause') or ''}", ERROR
            for qpos in collapse(played):
                slack = None if played.activations is None else 0 * played.activations[0]
                self._actors[-1].move(Frame(qpos, slack, marks=self._marks))
                yield

    def _move(self, wanted: Floats | None = None) -> None:
        """`wanted` stands in for the reference while the character gets up."""
        env, (*others, own) = self._watcher.env, self._actors
        record = {key: rows[0].numpy() for key, rows in env.record().items()}
        qpos = env.sim.snapshot()[0, 1 : 1 + own.figure.model.nq].numpy()
        own.move(Frame(qpos, record.get("activations"), complex(record["push"]), self._marks))
        if wanted is not None and self._destination:
            self._destination.straight_on = cmath.rect(1, float(heading(wanted[3:7])))
        for other in others:
            ahead = record.get("next_reference") if wanted is None else wanted
            other.move(Frame(self._watcher.reference() if ahead is None else ahead))

    def show(self) -> None:
        self.page.scene.arrange([(actor.figure, actor.place) for actor in self._actors])
        for actor in self._actors:
            actor.draw()

    def status(self, is_over: bool) -> tuple[str, str]:
        return self._status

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
        destination = self._joystick.destination if self._joystick else None
        super().__init__(page, run, "The policy is playing.", destination, bool(destination))

    def open(self, policy: Policy, seed: int, after_fall: bool = False) -> Playback[Animation]:
        request = EpisodeRequest(
            seed,
            MAX_SECONDS,
            MAX_SECONDS,
            clip=self._clips.get(self._clip.value),
            course=self._joystick.course if self._joystick else None,
            recovery=get_up_and_rejoin if self._clips and fits(self.run.character) else None,
        )
        task = replace(self._evaluator.task, events=self.events)
        return self._evaluator.play(task, policy, request)


class _Styled(_Simulated):
    """A character that is given a blend of two styles and, with a high-level policy, a place."""

    def __init__(self, page: Page, run: Run, task: CalmTask | LatentTask) -> None:
        can_travel = isinstance(task, LatentTask)
        self._task, self._mixer = task, StyleMixer(page, task.skills, can_travel)
        destination = Destination(page) if can_travel else None
        super().__init__(page, run, "Choose a style, or blend two.", destination, is_endless=True)

    def open(self, policy: Policy, seed: int, after_fall: bool = False) -> Playback[Animation]:
        player = style_player(replace(self._task, events=self.events), policy, seed)
        player.start(self._mixer.easiest if after_fall else self._mixer.style)
        latents, destination = player.skills.latents[player.skills.typicals()], self._destination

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
        self._joystick.destination.clear()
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
