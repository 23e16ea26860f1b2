"""What a new run takes from the one that `--init` names."""

from dataclasses import asdict, replace
from typing import Any

from mocaptk.arrays import Floats
from mocaptk.character.reference import phases_of
from mocaptk.envs.material import Material
from mocaptk.errors import InputError
from mocaptk.methods import method_named
from mocaptk.settings import updated
from mocaptk.stages import progress
from mocaptk.stages.plan import Plan
from mocaptk.stages.request import Request
from mocaptk.stages.runs import Run


def inherit(parent: Run, request: Request, plan: Plan, material: Any) -> tuple[Plan, Any]:
    """Take over what another run's weights depend on, or refuse them if they cannot fit."""
    method, ours = method_named(request.method), plan.settings
    if parent.plan.method == "bc" and "warm_start" in ours:
        raise InputError(
            f"`{request.method}` clones by itself. Use --set warm_start=2000, not --init."
        )
    _check_inherited(
        parent,
        "method",
        parent.plan.method,
        request.method,
        parent.method.network == method.network,
    )
    shape = {key: getattr(parent.settings, key) for key in method.network.shape}
    given = {key.partition(".")[0] for key in request.settings}
    needed = {key: (shape[key], ours[key]) for key in shape if key in given}
    if method.is_external:
        theirs, own = parent.assignment.spaces, material.spaces
        needed["observations"] = theirs.observation_layout, own.observation_layout
        needed["actions"] = theirs.action_layout, own.action_layout
    else:
        needed["joints"] = parent.character.hinge_names, material.character.hinge_names
    for key, (old, new) in needed.items():
        _check_inherited(parent, key, old, new, old == new)
    parent.trained(parent.task(1, "evaluation", 0))  # refuses weights that are incomplete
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
        preset = method.preset_for(material, asked)
        ours = asdict(updated(preset.settings, request.settings))
        plan = replace(plan, budget={"samples": preset.samples})
    plan = replace(plan, settings=ours | shape)
    if not method.is_external:
        material = _in_basis(material, parent.material.phase_basis)
    return plan, material


def rough_of(request: Request) -> Run | None:
    """The run to polish, if that is all that is named."""
    chooses = request.store or request.patterns or request.character
    if chooses or not (request.init and method_named(request.method).polish):
        return None
    rough = Run(request.init)
    return rough if rough.plan.method == request.method else None


def base_of(request: Request) -> Run:
    wanted = method_named(request.method).rests_on
    if request.init is None:
        raise InputError(f"`{request.method}` rests on a run of `{wanted}`. Name it with --init.")
    base = Run(request.init)
    if base.plan.method != wanted:
        raise InputError.at(
            request.init, f"this is a run of `{base.plan.method}`. Give --init one of `{wanted}`."
        )
    if request.store or request.patterns or request.character:
        raise InputError(
            f"`{request.method}` has the clips and the character of its --init. Leave out --store, "
            "--clips and --character."
        )
    return base


def _check_inherited(parent: Run, key: str, theirs: Any, own: Any, fits: bool) -> None:
    if not fits:
        raise InputError.at(
            parent.folder, f"--init needs the same {key}: it has {theirs}, not {own}."
        )


def _in_basis(material: Material, basis: Floats) -> Material:
    clips = [
        replace(clip, phase=phases_of(material.character, clip.reference, clip.loop, basis))
        for clip in material.clips
    ]
    return replace(material, clips=clips, phase_basis=basis)
