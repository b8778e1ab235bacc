"""Over-sampling: methods that keep every row and add more. `base` has what SMOTE and its variants share."""
