"""Asks the questions that a picture or a page needs, and hands their answers to the views."""
