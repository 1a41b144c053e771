"""What an operator's author declares, and the caches that follow from it.

An `App` collects controllers and indexes, and each `@app.controller` becomes a `ControllerSpec`. A process
puts its apps into one `ControllerRegistry`. That derives a `CacheSpec` for each kind to watch, which says
what is stored of an object and which keys it wakes.
"""
