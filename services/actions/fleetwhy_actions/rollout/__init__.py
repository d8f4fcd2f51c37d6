"""Carrying out an approved action: `machine` decides, and the workers connect it to the store and the devices."""
