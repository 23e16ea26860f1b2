"""A tracker as the teacher of policies that are shown less of the reference than it is, or none."""
