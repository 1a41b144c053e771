"""The BGP operator's controllers.

`racks` keeps each cluster's LabelDiscovery. `rack` takes one rack through its `discovery_job` to its
`peering`, and `host_endpoint` gives each Node a HostEndpoint.
"""
