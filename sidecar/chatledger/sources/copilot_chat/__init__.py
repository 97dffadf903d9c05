"""What the Copilot Chat extension records of a Local chat, beside VS Code's own file."""
