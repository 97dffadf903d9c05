"""VS Code's own chat files: operation logs, whole documents and exports."""
