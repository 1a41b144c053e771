"""Every call to a Kubernetes API server, with objects as plain dicts and failures as the model's errors.

`config` turns a kubeconfig into an `Access`. From that, `KubeClient` makes blocking calls, and `StreamClient`
lists and watches on asyncio. Throughout, a `timeout` is in seconds and a `deadline` on the monotonic clock.
"""
