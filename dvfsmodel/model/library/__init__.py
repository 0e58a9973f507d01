"""What a library kernel does, from what a trace has of it."""
