"""The engine of Tide: reflexes, facts, runs and tasks on a durable ledger."""
