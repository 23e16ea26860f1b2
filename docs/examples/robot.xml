<mujoco model="robot">
  <!--
    An example of a user's own character: 1.3 m and 31 kg, with torque motors, hips and ankles that
    are spread over several bodies, one waist joint, no neck or hands, and a T-pose at rest.
  -->
  <default>
    <joint armature="0.01" damping="0.5"/>
    <geom type="capsule" rgba="0.85 0.86 0.9 1" contype="1" conaffinity="0"/>
    <motor ctrlrange="-1 1"/>
    <default class="motor">
      <geom type="cylinder" size="0.04" rgba="0.2 0.5 0.45 1"/>
    </default>
  </default>

  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" conaffinity="1"/>
    <body name="base" pos="0 0 0.77">
      <freejoint/>
      <geom type="box" size="0.06 0.08 0.045" mass="4"/>
      <body name="trunk" pos="0 0 0.06">
        <joint name="waist" axis="0 0 1" range="-90 90"/>
        <geom type="box" pos="0 0 0.16" size="0.07 0.11 0.14" mass="9.5"/>
        <geom class="motor" type="sphere" pos="0.01 0 0.39" size="0.075" mass="1.1"/>
        <body name="left_arm" pos="0 0.165 0.27">
          <joint name="left_shoulder_pitch" axis="0 1 0" range="-170 170"/>
          <joint name="left_shoulder_roll" axis="1 0 0" range="-100 60"/>
          <joint name="left_shoulder_yaw" axis="0 1 0" range="-150 150"/>
          <geom fromto="0 0 0 0 0.17 0" size="0.032" mass="1.4"/>
          <body name="left_forearm" pos="0 0.2 0">
            <joint name="left_elbow" axis="0 0 -1" range="-5 150"/>
            <geom fromto="0 0.02 0 0 0.19 0" size="0.026" mass="0.8"/>
          </body>
        </body>
        <body name="right_arm" pos="0 -0.165 0.27">
          <joint name="right_shoulder_pitch" axis="0 1 0" range="-170 170"/>
          <joint name="right_shoulder_roll" axis="-1 0 0" range="-100 60"/>
          <joint name="right_shoulder_yaw" axis="0 1 0" range="-150 150"/>
          <geom fromto="0 0 0 0 -0.17 0" size="0.032" mass="1.4"/>
          <body name="right_forearm" pos="0 -0.2 0">
            <joint name="right_elbow" axis="0 0 1" range="-5 150"/>
            <geom fromto="0 -0.02 0 0 -0.19 0" size="0.026" mass="0.8"/>
          </body>
        </body>
      </body>
      <body name="left_hip_pitch" pos="0 0.07 -0.07">
        <joint name="left_hip_pitch" axis="0 1 0" range="-140 60"/>
        <geom class="motor" fromto="0 -0.025 0 0 0.025 0" mass="1"/>
        <body name="left_hip_roll" pos="0 0.02 -0.04">
          <joint name="left_hip_roll" axis="1 0 0" range="-50 50"/>
          <geom class="motor" fromto="-0.03 0 0 0.03 0 0" mass="0.9"/>
          <body name="left_thigh" pos="0 0 -0.08">
            <joint name="left_hip_yaw" axis="0 0 1" range="-70 70"/>
            <geom fromto="0 0 0 0 0 -0.17" size="0.042" mass="1.8"/>
            <body name="left_calf" pos="0 0 -0.2">
              <joint name="left_knee" axis="0 1 0" range="-3 155"/>
              <geom class="motor" fromto="0 -0.03 0 0 0.03 0" mass="0.6"/>
              <geom fromto="0 0 -0.04 0 0 -0.28" size="0.03" mass="1.1"/>
              <body name="left_ankle" pos="0 0 -0.32">
                <joint name="left_ankle_pitch" axis="0 1 0" range="-50 55"/>
                <geom type="sphere" size="0.025" mass="0.1"/>
                <body name="left_sole" pos="0 0 -0.015">
                  <joint name="left_ankle_roll" axis="1 0 0" range="-30 30"/>
                  <geom class="motor" type="box" pos="0.035 0 -0.03" size="0.09 0.038 0.012" mass="0.5"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="right_hip_pitch" pos="0 -0.07 -0.07">
        <joint name="right_hip_pitch" axis="0 1 0" range="-140 60"/>
        <geom class="motor" fromto="0 -0.025 0 0 0.025 0" mass="1"/>
        <body name="right_hip_roll" pos="0 -0.02 -0.04">
          <joint name="right_hip_roll" axis="1 0 0" range="-50 50"/>
          <geom class="motor" fromto="-0.03 0 0 0.03 0 0" mass="0.9"/>
          <body name="right_thigh" pos="0 0 -0.08">
            <joint name="right_hip_yaw" axis="0 0 1" range="-70 70"/>
            <geom fromto="0 0 0 0 0 -0.17" size="0.042" mass="1.8"/>
            <body name="right_calf" pos="0 0 -0.2">
              <joint name="right_knee" axis="0 1 0" range="-3 155"/>
              <geom class="motor" fromto="0 -0.03 0 0 0.03 0" mass="0.6"/>
              <geom fromto="0 0 -0.04 0 0 -0.28" size="0.03" mass="1.1"/>
              <body name="right_ankle" pos="0 0 -0.32">
                <joint name="right_ankle_pitch" axis="0 1 0" range="-50 55"/>
                <geom type="sphere" size="0.025" mass="0.1"/>
                <body name="right_sole" pos="0 0 -0.015">
                  <joint name="right_ankle_roll" axis="1 0 0" range="-30 30"/>
                  <geom class="motor" type="box" pos="0.035 0 -0.03" size="0.09 0.038 0.012" mass="0.5"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor joint="waist" gear="80"/>
    <motor joint="left_hip_pitch" gear="100"/>
    <motor joint="left_hip_roll" gear="100"/>
    <motor joint="left_hip_yaw" gear="60"/>
    <motor joint="left_knee" gear="130"/>
    <motor joint="left_ankle_pitch" gear="70"/>
    <motor joint="left_ankle_roll" gear="40"/>
    <motor joint="left_shoulder_pitch" gear="25"/>
    <motor joint="left_shoulder_roll" gear="25"/>
    <motor joint="left_shoulder_yaw" gear="25"/>
    <motor joint="left_elbow" gear="25"/>
    <motor joint="right_hip_pitch" gear="100"/>
    <motor joint="right_hip_roll" gear="100"/>
    <motor joint="right_hip_yaw" gear="60"/>
    <motor joint="right_knee" gear="130"/>
    <motor joint="right_ankle_pitch" gear="70"/>
    <motor joint="right_ankle_roll" gear="40"/>
    <motor joint="right_shoulder_pitch" gear="25"/>
    <motor joint="right_shoulder_roll" gear="25"/>
    <motor joint="right_shoulder_yaw" gear="25"/>
    <motor joint="right_elbow" gear="25"/>
  </actuator>
</mujoco>
