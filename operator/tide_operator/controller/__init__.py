"""What runs in the operator: watching, loading, status, leadership, admission and requests."""
