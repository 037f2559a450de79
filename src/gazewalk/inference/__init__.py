"""Samplers, optimisers and diagnostics for any log density. Nothing here knows of eyes."""

DEFAULT_BUDGET = 220_000  # exact evaluations
