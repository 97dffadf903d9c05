"""What may be stored of a turn: file content is withheld, and secrets are masked."""
