"""Problems whose order is part of the policy: tests one at a time, and decisions in free order."""
