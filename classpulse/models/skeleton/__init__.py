"""The STAGCN and the other networks that classify windows of skeletons."""
