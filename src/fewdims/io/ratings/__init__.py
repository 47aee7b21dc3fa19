"""Files of ratings: a log with a user and an item in each row, or a wide user × item table."""
