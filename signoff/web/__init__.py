"""The dashboard and the owner's page."""
