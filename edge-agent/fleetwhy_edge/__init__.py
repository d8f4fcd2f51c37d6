"""Code that runs on the device: the model runner and the window summaries."""
