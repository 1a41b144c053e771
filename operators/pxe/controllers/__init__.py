"""The PXE operator's controllers, and the steps that they share.

`provisioner` gives a machine its boot script and reservation until it has joined as a Node. `scaler` runs the
boot services only while some machine waits for them.
"""
