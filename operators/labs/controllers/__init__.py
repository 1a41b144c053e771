"""The controllers, and the steps that they are made of."""
