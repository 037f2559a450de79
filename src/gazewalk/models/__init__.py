"""Parameters, the kernel and the named models: score, predict and simulate."""
