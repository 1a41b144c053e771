"""An *apply set* is what one key has given to `apply_all` in one cluster.

Its members are found by the label that `marks` gives them. Where their kinds are not declared, an
`inventory` in that cluster lists those. `order` says what is applied first, and deleted last.
"""
