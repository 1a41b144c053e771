"""The controllers `lab`, `startup`, `worker` and `environment`, and the parts that `lab` is made of."""
