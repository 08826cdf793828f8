"""What the integrations of training frameworks share."""
