"""Methods that run one sampler and then another. `base` has what they share."""
