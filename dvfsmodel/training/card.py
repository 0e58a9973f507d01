"""Moved to profiles/card.py."""

from dvfsmodel.profiles.card import card_to_train as card_of
from dvfsmodel.profiles.card import measured_pairs

__all__ = ["card_of", "measured_pairs"]
