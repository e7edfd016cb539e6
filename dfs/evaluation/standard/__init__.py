"""The models that people really train: boosted trees, and a penalised linear model."""
