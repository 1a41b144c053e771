"""What runs beside the operator, or before it, on a Client."""
