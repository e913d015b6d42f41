"""The stages of a pass, and the verbs."""
