"""Warm starts: what a new run takes from the one that `--init` names."""

from dataclasses import asdict, replace
from typing import Any

from mocaptk import progress
from mocaptk.arrays import Floats
from mocaptk.character.identity import shares_poses
from mocaptk.character.reference import phases_of
from mocaptk.envs.dataset import MotionDataset
from mocaptk.errors import InputError
from mocaptk.methods import method_named
from mocaptk.runs.folder.plan import Plan
from mocaptk.runs.request import Request
from mocaptk.runs.run import Run
from mocaptk.settings import updated


def inherit(parent: Run, request: Request, plan: Plan, dataset: Any) -> tuple[Plan, Any]:
    """Take over what another run's weights depend on, or refuse them if they cannot fit."""
    method, ours = request.load_method(), plan.settings
    if parent.method.architecture != method.architecture:
        can_clone = parent.plan.clips and parent.method.is_gym and "warm_start" in ours
        raise InputError.at(
            parent.folder,
            f"--init needs the same method: it has {parent.plan.method}, not {request.method}."
            + f" `{request.method}` clones by itself: use --set warm_start=2000." * bool(can_clone),
        )
    shape = {key: getattr(parent.settings, key) for key in method.architecture.shape}
    given = {key.partition(".")[0] for key in request.settings}
    needed = {key: (shape[key], ours[key]) for key in shape if key in given}
    if method.is_gym:
        theirs, own = parent.spec.spaces, dataset.spaces
        needed["observations"] = theirs.observation_layout, own.observation_layout
        needed["actions"] = theirs.action_layout, own.action_layout
    else:
        needed["joints"] = parent.character.hinge_names, dataset.character.hinge_names
        old, new = (
            "a robot" if each.robot else "one that is no robot"
            for each in (parent.character, dataset.character)
        )
        needed["kind of character"] = old, new
    for key, (old, new) in needed.items():
        if old != new:
            raise InputError.at(
                parent.folder, f"--init needs the same {key}: it has {old}, not {new}."
            )
    parent.trained_learner  # noqa: B018 - refuses weights that are incomplete
    if changed := {key: value for key, value in shape.items() if value != ours[key]}:
        listed = ", ".join(f"{key} {value}" for key, value in changed.items())
        try:
            asked = updated(method.defaults, {**request.settings, **changed})
        except InputError:
            raise InputError.at(
                parent.folder,
                f"`{request.method}` cannot start from a policy with {listed}. "
                "Use a run of several clips, or leave out --init.",
            ) from None
        progress.say(f"Taking over {listed} from {parent.folder}: its weights depend on that.")
        preset = method.preset_for(dataset, asked)
        settings = updated(preset.settings, request.settings)
        ours, plan = asdict(settings), replace(plan, budget={"samples": preset.budget(settings)})
    plan = replace(plan, settings=ours | shape)
    if not method.is_gym:
        trained, stored = parent.character, dataset.character
        if trained.body_names != stored.body_names and shares_poses(trained, stored):
            # An older importer added other end bodies to it, and the weights depend on those.
            dataset = replace(dataset, character=trained)
        dataset = _in_basis(dataset, parent.dataset.phase_basis)
    return plan, dataset


def polished_run(request: Request) -> Run | None:
    """The run to polish: an --init of the same method, in a command that chooses no clips."""
    chooses = request.store or request.patterns or request.character
    if chooses or not (request.init and request.load_method().polish):
        return None
    parent = request.open(request.init)
    return parent if parent.plan.method == request.method else None


def base_of(request: Request) -> Run:
    """The run that stays frozen underneath, for a method that rests on another."""
    wanted = request.load_method().rests_on
    if request.init is None:
        raise InputError(f"`{request.method}` rests on a run of `{wanted}`. Name it with --init.")
    base = request.open(request.init)
    if base.method.architecture != method_named(wanted or "", request.method).architecture:
        raise InputError.at(
            request.init, f"this is a run of `{base.plan.method}`. Give --init one of `{wanted}`."
        )
    if request.store or request.patterns or request.character:
        raise InputError(
            f"`{request.method}` has the clips and the character of its --init. Leave out --store, "
            "--clips and --character."
        )
    return base


def _in_basis(dataset: MotionDataset, basis: Floats) -> MotionDataset:
    clips = [
        replace(clip, phase=phases_of(dataset.character, clip.reference, clip.loop, basis))
        for clip in dataset.clips
    ]
    return replace(dataset, clips=clips, phase_basis=basis)
