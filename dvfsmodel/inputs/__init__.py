"""Whatever the user has, from source files to running programs, turned into profiles."""
