"""The data handling, training and prediction that the drop-in modules share."""
