"""Uses the page's controls in headless Chromium, and reads the scene that the browser then holds.

The tests tick the page themselves, so nothing depends on the clock.
"""

import re
import shutil
import socket
import time
from contextlib import contextmanager

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_allclose
from playwright.sync_api import sync_playwright

import mocaptk
from helpers import saved, with_root
from mocaptk.runs.run import stream_seed
from mocaptk.stages.view import view

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on the PATH")

FLAGS = [
    *("--disable-gpu", "--enable-unsafe-swiftshader", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]
MARKUP = "<img src=x onerror=alert(1)> {1+1} **b** `c`"
NO_DRAWING = """
for (const name of ["drawArrays", "drawElements", "drawArraysInstanced", "drawElementsInstanced"])
  WebGL2RenderingContext.prototype[name] = () => {};"""
"""Filling in pixels without a GPU would take three times as long as all the rest."""
NODES = """() => Object.fromEntries(
  Object.entries(window.__viserSceneTree?.getState() ?? {}).map(([name, node]) => {
    const { type, props } = node.message, list = (values) => values && Array.from(values);
    return [name, {
      type, text: props.text, shown: node.effectiveVisibility, points: list(props.points),
      position: window.__viserMutable.nodePoseData[name]?.position ?? [0, 0, 0],
      colour: list(props.color), colours: list(props.batched_colors),
    }];
  }))"""
PIXEL = """async ([x, y]) => {
  await new Promise((resolve) => setTimeout(resolve, 200));  // the camera glides into place
  const { camera, canvas, nodeRefFromName } = window.__viserMutable;
  const point = nodeRefFromName["/world"].localToWorld(camera.position.clone().set(x, y, 0));
  const seen = point.project(camera), box = canvas.getBoundingClientRect();
  const across = box.width * (1 + seen.x) / 2, down = box.height * (1 - seen.y) / 2;
  return [Math.round(box.x + across), Math.round(box.y + down)];
}"""


class User:
    """One tab, which finds each new viewer by itself since they all have the same port."""

    def __init__(self, tab):
        self.tab, self.requests, self.errors = tab, [], []
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        tab.add_init_script(NO_DRAWING)
        tab.on("request", lambda request: self.requests.append(request.url))
        tab.on("pageerror", lambda error: self.errors.append(error))
        tab.on("dialog", lambda dialog: self.errors.append(dialog))

    @contextmanager
    def viewing(self, path, loads=True):
        with view(path, port=self.port) as self.page:
            self.loads = loads
            if not self.tab.url.startswith(self.page.address):
                self.tab.goto(f"{self.page.address}/?fixedDpr=0.3")
                self.tab.add_style_tag(content=".mantine-Notification-root { display: none }")
            self.reads(path.name)
            yield self
        assert not self.errors
        own = (self.page.address, "blob:", "data:")
        assert not [url for url in self.requests if not url.startswith(own)]

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not (result := condition()):
            assert time.monotonic() < deadline, self.text
            if self.loads:
                self.page.work()
            self.page.tick(0)
            self.tab.wait_for_timeout(100)
        return result

    @property
    def text(self):
        return self.tab.inner_text("body")

    def reads(self, text):
        self.until(lambda: text in self.text)

    def play(self, seconds):
        for _ in range(round(seconds * 10)):
            self.page.tick(0.1)
        self.sync()

    def sync(self):
        """Messages keep their order, so all that was sent has arrived once a later one has."""
        stamp = f"sync {time.monotonic_ns()}"
        note = self.page.gui.add_html(stamp)
        self.reads(stamp)
        note.remove()

    def act(self, action):
        """Returns once the server has heard of it, and the browser of the result."""
        before = self.heard()
        action()
        self.until(lambda: self.heard() != before)
        for _ in range(3):
            self.page.tick(0)
            self.page.work()
        self.sync()

    def heard(self):
        inputs = self.page.gui._gui_input_handle_from_uuid.values()
        return [(each.value, each.update_timestamp) for each in inputs]

    def press(self, name):
        self.act(self.tab.get_by_role("button", name=name, exact=True).click)

    def field(self, label):
        row = self.tab.get_by_text(label, exact=True).locator("xpath=ancestor::div[.//input][1]")
        return row.locator("input:not([type=hidden])").first

    def tick(self, label):
        self.act(self.field(label).click)

    def type(self, label, value):
        self.act(lambda: self.field(label).fill(str(value)))

    def choose(self, label, option):
        self.field(label).click()
        self.act(self.tab.get_by_role("option", name=option, exact=True).click)

    def nodes(self, **wanted):
        nodes = self.tab.evaluate(NODES)
        return {k: n for k, n in nodes.items() if all(n[key] == wanted[key] for key in wanted)}

    def figures(self):
        """The node of each figure that is shown, by its label."""
        nodes = self.nodes()
        names = {n["text"]: k.removesuffix("/label") for k, n in nodes.items() if n["text"]}
        return {label: name for label, name in names.items() if nodes[name]["shown"]}

    def part(self, label, part):
        name = self.until(lambda: self.figures().get(label)) + f"/{part}"
        return self.until(lambda: self.nodes().get(name))

    def root(self, label):
        return np.array(self.part(label, 1)["position"])

    def click_floor(self, place):
        """Returns the place of the disc that appears, which is as near as a pixel allows."""
        self.until(lambda: self.tab.evaluate(PIXEL, place) == self.tab.evaluate(PIXEL, place))
        self.tab.mouse.click(*self.tab.evaluate(PIXEL, place))
        (disc,) = self.until(lambda: self.nodes(type="CylinderMessage", shown=True)).values()
        assert_allclose(disc["position"][:2], place, atol=0.2)
        return np.array(disc["position"][:2])


@pytest.fixture(scope="module")
def user():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        tab = browser.new_page(viewport={"width": 900, "height": 760})
        tab.set_default_timeout(60_000)
        yield User(tab)
        browser.close()


def test_a_file_is_played_paused_scrubbed_and_orbited(user, walk_file, store, character):
    qpos = mocaptk.open_store(store).reference("synthetic_walk").qpos
    with user.viewing(walk_file, loads=False):
        assert list(user.until(user.figures)) == ["recorded"]
        user.loads = True
        user.reads("The simulation completes the clip")
        user.play(1)
        assert_allclose(user.root("retargeted"), qpos[30, :3], atol=1e-3)
        assert 0 < np.linalg.norm(user.root("simulated") - qpos[30, :3]) < 0.1

        user.choose("Playback", "0.5x")
        user.play(1)
        user.press("Pause")
        user.play(1)
        assert user.field("Time (s)").input_value() == "1.5"
        before = np.array(user.nodes()["/world"]["position"])
        user.type("Time (s)", 2.5)
        assert_allclose(user.root("retargeted"), qpos[75, :3], atol=1e-3)
        followed = np.linalg.norm(user.nodes()["/world"]["position"] - before)
        assert followed == pytest.approx(np.linalg.norm(qpos[75, :2] - qpos[45, :2]), rel=0.1)

        user.tick("Contact forces")
        arrows = np.reshape(user.part("simulated", "forces")["points"], (-1, 2, 3))
        assert (arrows[:, 0, 2] == 0).all()
        assert 0.5 < arrows[:, 1, 2].sum() < 1.5  # about the body's weight, which is drawn as 0.9 m
        user.tick("Recorded")
        assert set(user.figures()) == {"retargeted", "simulated"}

        camera = "window.__viserMutable.camera.position.toArray()"
        eye = user.tab.evaluate(camera)
        user.tab.drag_and_drop(
            "canvas >> nth=0",
            "canvas >> nth=0",
            source_position={"x": 100, "y": 400},
            target_position={"x": 300, "y": 400},
            force=True,
        )
        user.until(lambda: np.linalg.norm(np.subtract(user.tab.evaluate(camera), eye)) > 1)


def test_a_warning_and_a_fall_are_marked_at_their_times(user, walk, tmp_path):
    times = np.arange(walk.frames) / walk.fps
    stairs = np.outer(np.clip(times - 1, 0, 1) - np.clip(times - 2.5, 0, 1), (0, 0, 0.8))
    path = saved(with_root(walk, shift=stairs), tmp_path / f"{MARKUP}.bvh")
    due = mocaptk.simulate(path, tmp_path / "out.npz", minutes=0)
    failed_at, warnings = due["clips"][0]["failed_at"], due["warnings"]
    with user.viewing(path):
        user.reads(f"The simulation fails at {failed_at:.2f} s.")
        assert warnings
        assert all(
            warning["message"].replace("`", "") in user.text.replace("`", "")
            for warning in warnings
        )
        marks = user.tab.locator(".mantine-Slider-markLabel").all_inner_texts()
        assert set(marks) == {"!", "fails"}
        user.press(f"{failed_at:.2f} s")
        assert float(user.field("Time (s)").input_value()) == pytest.approx(failed_at, abs=0.01)
        user.type("Time (s)", round(times[-1], 1) - 0.1)
        assert user.root("simulated")[2] < 0.35  # it is not left hanging where the episode ended


def test_a_store_is_searched_by_name_and_by_pose(user, own_store, walk, tmp_path):
    shift = np.outer(np.arange(walk.frames) > walk.fps, (3, 0, 0))
    mocaptk.ingest(saved(with_root(walk, shift=shift), tmp_path / f"{MARKUP}.bvh"), own_store)
    with user.viewing(own_store):
        user.type("Search", "RUN")
        assert "synthetic_walk" not in user.tab.get_by_role("button").all_inner_texts()
        user.press("synthetic_run")
        user.press("Find similar moments")
        user.reads("its index is stale")
        mocaptk.build_index(own_store)

        user.type("Search", "")
        user.tick("With warnings")
        assert "synthetic_run" not in user.tab.get_by_role("button").all_inner_texts()
        user.press(f"{MARKUP} · 1 warning")
        assert f"{MARKUP}: " in user.text
        label = user.tab.get_by_text(f"{MARKUP} · 1 warning")
        assert label.evaluate(
            "(label) => label.scrollWidth <= label.clientWidth"
        )  # none is cut off
        assert "The root teleports at 1.0 s" in user.text
        assert "stale" not in user.text
        user.type("Time (s)", 2)
        pose = np.array(user.part("retargeted", 4)["position"]) - user.root("retargeted")
        user.press("Find similar moments")
        found = user.tab.get_by_role("button").all_inner_texts()
        user.press(next(label for label in found if label.startswith("synthetic_walk at ")))
        assert "synthetic_walk: " in user.text
        similar = np.array(user.part("retargeted", 4)["position"]) - user.root("retargeted")
        assert_allclose(similar, pose, atol=0.02)


def test_a_policy_is_given_a_clip_and_pushed_over_and_gets_up(user, runs, store):
    with user.viewing(runs / "track-library"):
        user.reads("The policy is playing.")
        for clip in ("synthetic_walk", "synthetic_run"):
            if user.field("Clip").input_value() != clip:
                user.choose("Clip", clip)
            start = user.root("reference")
            user.play(0.2)
            speed = np.linalg.norm(mocaptk.open_store(store).reference(clip).qvel[:, :2].mean(0))
            assert np.linalg.norm(user.root("reference") - start) / 0.2 == pytest.approx(speed, 0.2)

        user.press("Restart")
        start, way = user.root("simulated"), -user.root("reference")
        user.type("Impulse (N s)", 300)
        user.press("Left")
        user.play(0.3)
        way += user.root("reference")
        left = np.cross((0, 0, 1), way) / np.linalg.norm(way)
        assert (user.root("simulated") - start) @ left > 0.3
        user.play(1.2)
        assert "The pretrained tracker gets it up." in user.text
        assert user.root("simulated")[2] < 0.4
        user.play(3)
        heights = (user.play(0.5) or user.root("simulated")[2] for _ in range(20))
        assert any(height > 0.75 for height in heights)
        assert not re.search(r"^[0-3]\.\d s\. ", user.text, re.MULTILINE)  # not by starting again


def test_a_click_on_the_floor_steers_at_the_chosen_speed(user, runs):
    with user.viewing(runs / "matching"):
        user.reads("Click on the floor")
        user.type("Speed (m/s)", 2.5)
        user.play(1.5)
        start = user.root("matched")
        user.play(1)
        assert np.linalg.norm(user.root("matched") - start) > 2
        user.type("Speed (m/s)", 1.2)
        user.play(1)
        x, y, _ = user.root("matched")
        target = user.click_floor([x + 7, y + 2])  # its clips go straight, so its turns are wide
        user.play(4)
        assert user.root("matched")[1] > y + 1
        while user.nodes(type="CylinderMessage", shown=True) and user.root("matched")[0] < x + 9:
            user.play(0.4)
        assert np.linalg.norm(target - user.root("matched")[:2]) < 0.6


def test_styles_are_blended_and_sent_to_a_place_as_from_python(user, runs):
    puppet = mocaptk.load_puppet(runs / "direct")
    walk, run = puppet.encode("walk"), puppet.encode("run")
    with user.viewing(runs / "direct"):
        user.reads("Click on the floor")
        user.type("Speed (m/s)", 2.6)  # the walk has 1.25 m/s, and the run 3.0
        assert float(user.field("Blend").input_value()) == pytest.approx(0.77, abs=0.02)
        user.choose("Style", "run")
        user.choose("Blend with", "walk")
        user.type("Blend", 0.75)
        target = user.click_floor([4, 2])
        user.play(0.5)
        puppet.reset("walk")
        for _ in range(15):
            puppet.step(0.75 * walk + 0.25 * run, to=target)
        assert_allclose(user.root("simulated"), puppet.qpos[:3], atol=1e-4)


def test_muscles_are_coloured_by_activation(user, runs):
    with user.viewing(runs / "muscle"):
        user.reads("The policy is playing.")
        slack = np.reshape(user.part("simulated", "muscles")["colours"], (80, 3, 3))
        user.play(0.2)
        active = np.reshape(user.part("simulated", "muscles")["colours"], (80, 3, 3))
        assert (slack[..., 2] > slack[..., 0]).all()
        assert 0 < (active[:, 0, 0] > active[:, 0, 2]).sum() < 80


def test_a_fetch_run_shows_its_goal(user, runs):
    with user.viewing(runs / "her"):
        user.reads("Playing FetchReach-v4.")
        env = gymnasium.make("FetchReach-v4")
        goal = env.reset(seed=stream_seed("evaluation", 0))[0]["desired_goal"]
        user.sync()
        nodes = user.nodes()
        (name,) = user.nodes(type="MeshMessage", colour=[255, 0, 0])
        shown = np.add(nodes[name]["position"], nodes[name.rpartition("/")[0]]["position"])
        assert_allclose(shown, goal, atol=1e-6)
        user.play(2.2)
        assert re.search("It (succeeded|failed), with a return of -", user.text)


def test_a_run_that_is_training_shows_its_newest_checkpoint(user, runs, tmp_path):
    run = shutil.copytree(runs / "ppo", tmp_path / "training")
    with user.viewing(run):
        user.reads("Playing the policy after")
        assert user.field("Checkpoint").input_value() == "best"
        samples = mocaptk.train("ppo", run, samples=400)["samples"]
        user.until(lambda: user.field("Checkpoint").input_value() == "newest")
        user.sync()
        user.press("Restart")
        assert f"Playing the policy after {samples:,} samples." in user.text
        user.choose("Curve", "return")
        assert user.tab.locator(".uplot canvas").is_visible()


def test_an_exported_page_plays_by_itself(user, store, tmp_path):
    out = tmp_path / "walk.html"
    mocaptk.export_video(store, out, clip="synthetic_run", seconds=1)
    user.requests.clear()
    user.tab.set_viewport_size({"width": 400, "height": 300})
    user.tab.goto(f"{out.as_uri()}?fixedDpr=0.3")
    world = "(window.__viserMutable?.nodePoseData['/world']?.position[0] ?? 0)"
    for _ in range(3):
        user.tab.wait_for_function(f"(x) => {world} !== x", arg=user.tab.evaluate(world))
    user.tab.wait_for_function("window.__viserTestpoints.rendererInfo.render.triangles > 10_000")
    fade = "(canvas) => { canvas.style.opacity = 0.05; return getComputedStyle(canvas).opacity }"
    assert user.tab.locator("canvas").first.evaluate(fade) == "1"  # as viser tries at each loop
    assert {node["text"] for node in user.nodes().values()} >= {"recorded", "retargeted"}
    assert not [url for url in user.requests if not url.startswith(("file:", "blob:", "data:"))]
    user.tab.goto("about:blank")
