"""How behaviour differs between two sets of manifests."""
