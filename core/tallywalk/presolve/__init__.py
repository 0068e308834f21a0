"""Passes that leave Z as it is and make a model easier, each with a way back for its states."""
