"""How sure an estimate is: its covariance and intervals, and a test of the model behind them."""
