"""For a model that is too large to solve in time: a policy that remembers little, and bounds."""
