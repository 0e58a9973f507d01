"""Traces: what a GPU ran and when, and the calls of the host that it waited for."""
