"""The one source of the dashboards and the alert rules. `python -m deploy.generate` writes them."""
