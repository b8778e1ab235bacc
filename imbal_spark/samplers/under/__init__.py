"""Under-sampling: methods that drop rows. `cleaner` has what the methods without a target count share."""
