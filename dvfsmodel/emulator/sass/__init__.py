"""The machine code that ptxas really made, tied to the PTX that was interpreted."""
