"""From alarms to incidents: their devices, start, context and end."""
