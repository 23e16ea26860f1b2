"""How each kind of task puts a policy on trial: many episodes to measure, or one to show."""
