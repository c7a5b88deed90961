"""Checks the trainer and the local runner on a GPU. `./dev gpu-check` packs this with the programs."""
