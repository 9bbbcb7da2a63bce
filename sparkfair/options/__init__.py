"""Every option, declared once with its check, default and help. Nothing here imports numpy."""
