"""What is asked: requests, goals and costs."""
