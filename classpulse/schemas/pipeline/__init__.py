"""The data that passes between the stages of the pipeline."""
