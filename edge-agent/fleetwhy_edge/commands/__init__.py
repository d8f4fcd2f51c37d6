"""Taking signed commands, on a device whose user has opted in. Nothing here is loaded on any other."""
