import os

# The test processes already fill the cores, and threads within each would only wait on one another.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(name, "1")
