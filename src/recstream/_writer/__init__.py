"""The public writers, and the threads behind them. `feeder` traces a record's way through."""
