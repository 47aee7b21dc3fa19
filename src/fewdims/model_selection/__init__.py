"""What supervised methods and cross-validation share: targets, folds, and a summary of each fold."""
