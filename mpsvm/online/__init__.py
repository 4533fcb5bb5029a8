"""Learners that take the rows one at a time: a file for each, and the machinery that they share."""
