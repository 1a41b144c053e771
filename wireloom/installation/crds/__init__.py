"""Installing and upgrading CRDs across the fleet, for `wireloom crds --apply`.

`fleet_wide` goes through the clusters, with credentials from `admin_contexts` where it is given those.
`installer` writes one cluster's CRDs, unless `objections` finds that data is at risk or a CRD is another's.
"""
