"""What runs beside the operator, on a Client."""
