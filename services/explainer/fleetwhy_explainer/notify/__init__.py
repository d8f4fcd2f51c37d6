"""Notifications: `news` decides, `notice` words it, `notifier` queues it, and `courier` takes it to a receiver."""
