"""Networks, and the extensions that learn beside a policy."""
