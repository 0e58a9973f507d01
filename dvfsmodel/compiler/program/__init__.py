"""The launches that a file's own `main` makes, from a confined run against a stand-in for CUDA."""
