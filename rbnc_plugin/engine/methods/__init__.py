"""The methods that learn a correction from the residuals."""
