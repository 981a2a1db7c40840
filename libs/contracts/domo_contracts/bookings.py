"""Free agents: the steps that they can book, and their bookings."""
