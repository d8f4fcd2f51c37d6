"""The monitor as a service: `Intake` is the step per device, and `FleetStep` the step per fleet."""
