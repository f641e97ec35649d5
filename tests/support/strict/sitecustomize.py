"""On the PYTHONPATH of every process that a test starts: a deprecation in our own code is an error there too."""

import warnings

for category in (DeprecationWarning, FutureWarning):
    warnings.filterwarnings("error", category=category, module=r"(ogmarl|agent|env_server|orchestrator)(\.|$)")
