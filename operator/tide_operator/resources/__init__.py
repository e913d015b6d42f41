"""The three kinds as models. Offline commands import this, so it imports no client or server library."""
