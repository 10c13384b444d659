"""What turns inputs into traces: the engine alone, or a Lava graph."""
