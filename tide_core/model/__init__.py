"""Reflexes, facts and the rows of the ledger."""
