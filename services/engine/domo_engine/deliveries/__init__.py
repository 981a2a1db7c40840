"""What an agent does through the door, and the review of its delivery."""
