"""Everything that touches a GPU. Only `control.py` can change a setting."""
