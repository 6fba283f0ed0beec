"""The dashboard, metrics, health endpoints and webhooks."""
