<mujoco model="humanoid">
  <!--
    mocaptk's default character: 1.70 m, 59 kg, 15 bodies, 28 hinges. It faces +X with Z up and its
    arms down. Each body's origin is at its joint, and no actuator acts on the root.

    The shoulder's first axis is slanted. That puts gimbal lock where recorded arms go least, far
    behind and across the chest: at least 40 degrees from down, forward, sideways and overhead.

    Servos are soft, and damping is 0.08 s times their gain. Less damping lets exploration noise
    shake the body, and more spends the torque limit on resisting a running knee. It belongs to the
    joint, not the servo: a saturated servo loses its own, and then chatters at a 60 Hz step.
  -->
  <compiler angle="degree"/>

  <custom>
    <text name="mocaptk_parts" data='{
      "pelvis": "pelvis", "chest": "torso", "head": "head",
      "left_leg": ["left_thigh", "left_shin", "left_foot"],
      "right_leg": ["right_thigh", "right_shin", "right_foot"],
      "left_arm": ["left_upper_arm", "left_lower_arm", "left_hand"],
      "right_arm": ["right_upper_arm", "right_lower_arm", "right_hand"]
    }'/>
  </custom>

  <asset>
    <material name="shell" rgba="0.96 0.47 0.16 1"/>
    <material name="dark" rgba="0.17 0.19 0.24 1"/>
  </asset>

  <default>
    <joint type="hinge" armature="0.02"/>
    <geom type="capsule" material="shell" condim="1"/>
    <default class="dark">
      <geom material="dark"/>
    </default>
    <!-- For looks only: no mass and no contact. -->
    <default class="trim">
      <geom type="sphere" material="dark" mass="0" contype="0" conaffinity="0"/>
    </default>
    <default class="waist">
      <joint damping="40"/>
      <position kp="500" forcerange="-200 200"/>
    </default>
    <default class="neck">
      <joint damping="4"/>
      <position kp="50" forcerange="-50 50"/>
    </default>
    <default class="shoulder">
      <joint damping="16"/>
      <position kp="200" forcerange="-100 100"/>
    </default>
    <default class="elbow">
      <joint damping="12"/>
      <position kp="150" forcerange="-70 70"/>
    </default>
    <default class="hip">
      <joint damping="20"/>
      <position kp="250" forcerange="-250 250"/>
    </default>
    <default class="knee">
      <joint damping="20"/>
      <position kp="250" forcerange="-250 250"/>
    </default>
    <default class="ankle">
      <joint damping="16"/>
      <position kp="200" forcerange="-150 150"/>
    </default>
  </default>

  <worldbody>
    <body name="pelvis" pos="0 0 0.97">
      <freejoint name="root"/>
      <geom fromto="0 -0.055 -0.015 0 0.055 -0.015" size="0.088" mass="9"/>
      <body name="torso" pos="0 0 0.08">
        <joint name="waist_swing" class="waist" axis="0 1 0" range="-60 95"/>
        <joint name="waist_lift" class="waist" axis="1 0 0" range="-60 60"/>
        <joint name="waist_twist" class="waist" axis="0 0 1" range="-70 70"/>
        <geom class="dark" type="sphere" pos="0 0 0.06" size="0.088" mass="6"/>
        <geom fromto="0 -0.045 0.26 0 0.045 0.26" size="0.095" mass="14"/>
        <geom class="trim" type="ellipsoid" pos="0.004 0 0.225" size="0.104 0.135 0.16" material="shell"/>
        <geom class="trim" type="capsule" fromto="0 -0.16 0.325 0 0.16 0.325" size="0.04"/>
        <body name="head" pos="0 0 0.4">
          <joint name="neck_swing" class="neck" axis="0 1 0" range="-65 65"/>
          <joint name="neck_lift" class="neck" axis="1 0 0" range="-55 55"/>
          <joint name="neck_twist" class="neck" axis="0 0 1" range="-80 80"/>
          <geom type="sphere" pos="0.01 0 0.14" size="0.088" mass="4"/>
          <geom class="trim" type="ellipsoid" pos="0.012 0 0.135" size="0.098 0.089 0.112" material="shell"/>
          <geom class="trim" type="ellipsoid" pos="0.06 0 0.148" size="0.058 0.07 0.036"/>
          <geom class="trim" type="capsule" fromto="0 0 -0.02 0 0 0.05" size="0.036"/>
        </body>
        <body name="left_upper_arm" pos="0 0.185 0.33">
          <joint name="left_shoulder_swing" class="shoulder" axis="0.74 -0.62 -0.26" range="-150 240"/>
          <joint name="left_shoulder_lift" class="shoulder" axis="0.62 0.74 0" range="-70 100"/>
          <joint name="left_shoulder_twist" class="shoulder" axis="0 0 -1" range="-180 180"/>
          <geom fromto="0 0 -0.04 0 0 -0.25" size="0.039" mass="1.7"/>
          <geom class="trim" size="0.05"/>
          <body name="left_lower_arm" pos="0 0 -0.28">
            <joint name="left_elbow" class="elbow" axis="0 -1 0" range="-5 160"/>
            <geom fromto="0 0 -0.035 0 0 -0.215" size="0.032" mass="1"/>
            <geom class="trim" size="0.037"/>
            <body name="left_hand" pos="0 0 -0.245">
              <geom class="dark" type="sphere" pos="0 0 -0.035" size="0.04" mass="0.4"/>
            </body>
          </body>
        </body>
        <body name="right_upper_arm" pos="0 -0.185 0.33">
          <joint name="right_shoulder_swing" class="shoulder" axis="-0.74 -0.62 0.26" range="-150 240"/>
          <joint name="right_shoulder_lift" class="shoulder" axis="-0.62 0.74 0" range="-70 100"/>
          <joint name="right_shoulder_twist" class="shoulder" axis="0 0 1" range="-180 180"/>
          <geom fromto="0 0 -0.04 0 0 -0.25" size="0.039" mass="1.7"/>
          <geom class="trim" size="0.05"/>
          <body name="right_lower_arm" pos="0 0 -0.28">
            <joint name="right_elbow" class="elbow" axis="0 -1 0" range="-5 160"/>
            <geom fromto="0 0 -0.035 0 0 -0.215" size="0.032" mass="1"/>
            <geom class="trim" size="0.037"/>
            <body name="right_hand" pos="0 0 -0.245">
              <geom class="dark" type="sphere" pos="0 0 -0.035" size="0.04" mass="0.4"/>
            </body>
          </body>
        </body>
      </body>
      <body name="left_thigh" pos="0 0.09 -0.06">
        <joint name="left_hip_swing" class="hip" axis="0 -1 0" range="-70 150"/>
        <joint name="left_hip_lift" class="hip" axis="1 0 0" range="-45 80"/>
        <joint name="left_hip_twist" class="hip" axis="0 0 1" range="-80 80"/>
        <geom fromto="0 0 -0.06 0 0 -0.37" size="0.054" mass="6"/>
        <geom class="trim" type="ellipsoid" pos="0.003 0 -0.17" size="0.072 0.066 0.22" material="shell"/>
        <body name="left_shin" pos="0 0 -0.42">
          <joint name="left_knee" class="knee" axis="0 1 0" range="-3 160"/>
          <geom fromto="0 0 -0.05 0 0 -0.36" size="0.039" mass="2.8"/>
          <geom class="trim" type="ellipsoid" pos="-0.006 0 -0.16" size="0.054 0.049 0.16" material="shell"/>
          <geom class="trim" size="0.05"/>
          <body name="left_foot" pos="0 0 -0.42">
            <joint name="left_ankle_swing" class="ankle" axis="0 1 0" range="-55 70"/>
            <joint name="left_ankle_twist" class="ankle" axis="0 0 1" range="-50 50"/>
            <joint name="left_ankle_roll" class="ankle" axis="1 0 0" range="-40 40"/>
            <geom class="dark" type="box" pos="0.05 0 -0.052" size="0.105 0.045 0.018" mass="1"/>
            <geom class="trim" type="ellipsoid" pos="0.045 0 -0.036" size="0.1 0.043 0.033" material="shell"/>
            <geom class="trim" size="0.036"/>
          </body>
        </body>
      </body>
      <body name="right_thigh" pos="0 -0.09 -0.06">
        <joint name="right_hip_swing" class="hip" axis="0 -1 0" range="-70 150"/>
        <joint name="right_hip_lift" class="hip" axis="-1 0 0" range="-45 80"/>
        <joint name="right_hip_twist" class="hip" axis="0 0 -1" range="-80 80"/>
        <geom fromto="0 0 -0.06 0 0 -0.37" size="0.054" mass="6"/>
        <geom class="trim" type="ellipsoid" pos="0.003 0 -0.17" size="0.072 0.066 0.22" material="shell"/>
        <body name="right_shin" pos="0 0 -0.42">
          <joint name="right_knee" class="knee" axis="0 1 0" range="-3 160"/>
          <geom fromto="0 0 -0.05 0 0 -0.36" size="0.039" mass="2.8"/>
          <geom class="trim" type="ellipsoid" pos="-0.006 0 -0.16" size="0.054 0.049 0.16" material="shell"/>
          <geom class="trim" size="0.05"/>
          <body name="right_foot" pos="0 0 -0.42">
            <joint name="right_ankle_swing" class="ankle" axis="0 1 0" range="-55 70"/>
            <joint name="right_ankle_twist" class="ankle" axis="0 0 -1" range="-50 50"/>
            <joint name="right_ankle_roll" class="ankle" axis="-1 0 0" range="-40 40"/>
            <geom class="dark" type="box" pos="0.05 0 -0.052" size="0.105 0.045 0.018" mass="1"/>
            <geom class="trim" type="ellipsoid" pos="0.045 0 -0.036" size="0.1 0.043 0.033" material="shell"/>
            <geom class="trim" size="0.036"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position name="waist_swing" joint="waist_swing" class="waist"/>
    <position name="waist_lift" joint="waist_lift" class="waist"/>
    <position name="waist_twist" joint="waist_twist" class="waist"/>
    <position name="neck_swing" joint="neck_swing" class="neck"/>
    <position name="neck_lift" joint="neck_lift" class="neck"/>
    <position name="neck_twist" joint="neck_twist" class="neck"/>
    <position name="left_shoulder_swing" joint="left_shoulder_swing" class="shoulder"/>
    <position name="left_shoulder_lift" joint="left_shoulder_lift" class="shoulder"/>
    <position name="left_shoulder_twist" joint="left_shoulder_twist" class="shoulder"/>
    <position name="left_elbow" joint="left_elbow" class="elbow"/>
    <position name="right_shoulder_swing" joint="right_shoulder_swing" class="shoulder"/>
    <position name="right_shoulder_lift" joint="right_shoulder_lift" class="shoulder"/>
    <position name="right_shoulder_twist" joint="right_shoulder_twist" class="shoulder"/>
    <position name="right_elbow" joint="right_elbow" class="elbow"/>
    <position name="left_hip_swing" joint="left_hip_swing" class="hip"/>
    <position name="left_hip_lift" joint="left_hip_lift" class="hip"/>
    <position name="left_hip_twist" joint="left_hip_twist" class="hip"/>
    <position name="left_knee" joint="left_knee" class="knee"/>
    <position name="left_ankle_swing" joint="left_ankle_swing" class="ankle"/>
    <position name="left_ankle_twist" joint="left_ankle_twist" class="ankle"/>
    <position name="left_ankle_roll" joint="left_ankle_roll" class="ankle"/>
    <position name="right_hip_swing" joint="right_hip_swing" class="hip"/>
    <position name="right_hip_lift" joint="right_hip_lift" class="hip"/>
    <position name="right_hip_twist" joint="right_hip_twist" class="hip"/>
    <position name="right_knee" joint="right_knee" class="knee"/>
    <position name="right_ankle_swing" joint="right_ankle_swing" class="ankle"/>
    <position name="right_ankle_twist" joint="right_ankle_twist" class="ankle"/>
    <position name="right_ankle_roll" joint="right_ankle_roll" class="ankle"/>
  </actuator>
</mujoco>
