-- uses: sweeps
-- Take a step of the sweeps, due or not. Returns whether any is left.

step_sweeps('+inf')
return call('EXISTS', keys.sweeps)
