"""What every kind of model shares: the fit, the policy protocol and the registry of parts."""
