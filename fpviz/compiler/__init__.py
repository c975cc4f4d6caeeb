"""Source → `frontend` → `ir` → `passes` → `render` → source for a driver."""
