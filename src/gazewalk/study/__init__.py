"""Whatever joins a model to a sampler: fits, the study file, running and storing a study, and its report."""
