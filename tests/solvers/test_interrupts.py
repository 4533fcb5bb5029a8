import signal
import subprocess
import sys
import time

import pytest

# Each fit would take far longer than the test waits. After Ctrl-C the next one must work.
SCRIPT = """
import sys, threading
import numpy as np
from models.at_most_k import AtMostKSVM
from mpsvm import OneNormSVM
from tests.oracles import G, L, L_LABELS

OneNormSVM().fit(L, L_LABELS)
for estimator, shape in [
    (OneNormSVM(kernel="rbf", gamma=0.3, C=100), (4000, 20, 2)),
    (OneNormSVM(multiclass="ovo", n_jobs=2), (30000, 400, 6)),
    (OneNormSVM(solver="highs"), (4000, 400, 2)),
    (OneNormSVM(solver="clarabel"), (3000, 200, 2)),
    (OneNormSVM(solver="osqp"), (3000, 200, 2)),
    (AtMostKSVM(k=10), (400, 100, 2)),
]:
    X, y = G(*shape)
    print("fitting", flush=True)
    try:
        estimator.fit(X, np.random.RandomState(1).permutation(y))
        print("finished", flush=True)
    except KeyboardInterrupt:
        print("stopped", threading.active_count(), hasattr(estimator, "classes_"), flush=True)
    print(OneNormSVM(C=10).fit(L, L_LABELS).objective_, flush=True)
print("done", flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_stops_every_solver_and_leaves_no_thread(pytestconfig):
    def hear_ctrl_c():  # a test run in the background passes on "ignore"
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [sys.executable, "-c", SCRIPT]
    options = {
        "stdout": subprocess.PIPE,
        "text": True,
        "cwd": pytestconfig.rootpath,
        "preexec_fn": hear_ctrl_c,
    }
    with subprocess.Popen(command, **options) as process:
        lines = (line.strip() for line in process.stdout if "interrupted" not in line)
        try:
            while (line := next(lines)) == "fitting":
                time.sleep(1)
                process.send_signal(signal.SIGINT)
                start = time.monotonic()
                assert next(lines) == "stopped 1 False"
                assert time.monotonic() - start < 10  # not a timing: the fits take minutes
                assert float(next(lines)) == pytest.approx(1)
            assert line == "done"
        finally:
            process.kill()
