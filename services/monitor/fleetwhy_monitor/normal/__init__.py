"""What is normal for each device, and how far each window is from it."""
