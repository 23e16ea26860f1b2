"""Autodesk FBX (.fbx), binary and ASCII."""
