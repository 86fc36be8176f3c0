"""Control: tasks, their episodes, and policies that act in them."""
