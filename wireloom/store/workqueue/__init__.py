"""The work queue, in which a work item is idle, waits in one sub-queue, or is in one batch.

A scheduler moves work items into a batch, which has a lease whose id is a ticket. A worker claims the ticket
and settles each work item. If the lease expires first, the work items go back to the queue.
"""
