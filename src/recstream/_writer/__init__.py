"""The public writers, and the threads behind them. `run` traces a record's way through."""
