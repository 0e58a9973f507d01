"""Building what ships: a module for each part of the model, with the functions of `building.Builder`."""
