"""The stock methods. Each file holds one model, in the same words that a user has."""
