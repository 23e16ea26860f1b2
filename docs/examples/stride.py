"""Plots a stride of the left leg: python stride.py angles.csv forces.csv stride.png"""

import sys

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

angles, forces = map(pd.read_csv, sys.argv[1:3])
forces["time"] += forces.time[1] / 2  # a row is the mean until the next frame

# The last whole stride, from one landing of the left foot to the next. A graze is no landing.
load = forces.left_foot_force_z_N
is_down = load > 0.05 * load.max()
was_up = ~is_down.shift(1, fill_value=True) & ~is_down.shift(2, fill_value=True)
first, last = np.flatnonzero(is_down & was_up)[-2:]
start, stop = angles.time[[first, last]]
stance = forces[first:last][is_down[first:last]]

figure = Figure(figsize=(9, 5), layout="constrained")
panels = figure.subplot_mosaic([["angle_deg", "force"], ["torque_Nm", "cop"]])


def plot(panel: str, table: pd.DataFrame, values: pd.Series, label: str) -> None:
    panels[panel].plot(100 * (table.time - start) / (stop - start), values, ".-", label=label)


joints = {"hip_swing": "hip flexion", "knee": "knee flexion", "ankle_swing": "plantar flexion"}
for column, table in ("angle_deg", angles[first : last + 1]), ("torque_Nm", forces[first:last]):
    for joint, label in joints.items():
        plot(column, table, table[f"left_{joint}_{column}"], label)

# Turn the world's X and Y into the direction of travel and its left, as complex numbers.
root = angles.root_x_m + 1j * angles.root_y_m
turn = np.exp(-1j * np.angle(root[last] - root[first]))
stride = forces[first:last]
shear = turn * (stride.left_foot_force_x_N + 1j * stride.left_foot_force_y_N)
centre = turn * (stance.left_foot_cop_x_m + 1j * stance.left_foot_cop_y_m)
plot("force", stride, stride.left_foot_force_z_N, "up")
for label, part in ("forwards", np.real), ("to the left", np.imag):
    plot("force", stride, part(shear), label)
    plot("cop", stance, 100 * part(centre - centre[first]), label)

titles = "angle (deg)", "ground reaction (N)", "torque (N m)", "centre of pressure (cm)"
for axes, title in zip(panels.values(), titles, strict=True):
    axes.set(ylabel=title, xlim=(0, 100))
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")
figure.supxlabel("% of the stride, from the left foot's landing", fontsize="medium")
figure.savefig(sys.argv[3], dpi=90)
picture = Image.open(sys.argv[3]).convert("RGB")
picture.quantize(64, Image.Quantize.FASTOCTREE).save(sys.argv[3])  # a smaller file
