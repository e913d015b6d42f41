"""The store port, and the store that keeps everything in memory."""
