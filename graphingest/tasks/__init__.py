"""Tasks, their schedules and their executions."""
