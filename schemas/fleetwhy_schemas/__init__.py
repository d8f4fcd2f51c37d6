"""What the stages say to each other, and what users write in the project file."""
