from support.guarding import rig as rig
