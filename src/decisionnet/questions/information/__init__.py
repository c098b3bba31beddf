"""What is worth finding out, and when."""
