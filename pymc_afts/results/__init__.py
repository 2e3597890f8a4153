"""What a posterior says: summaries, checks, forecasts, predictions and saved files."""
