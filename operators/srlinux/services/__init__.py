"""What talks to the device, and what installs the operator."""
