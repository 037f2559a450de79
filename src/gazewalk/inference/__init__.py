"""Samplers, optimisers and diagnostics for any log density. Nothing here knows of eyes."""
