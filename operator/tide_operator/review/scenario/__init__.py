"""Scenario files, which run Reflexes on the real engine in simulated time."""
