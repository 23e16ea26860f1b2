"""One module for each task. A character's task is a table of terms for `CharacterEnv`."""
