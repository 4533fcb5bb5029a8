"""Files: tables of data, saved models, and exported programs."""
