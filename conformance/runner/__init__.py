"""Running a program on an adapter, and waiting for just what the model says must come."""
