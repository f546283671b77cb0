"""The product's settings, on a home that belongs to this test run."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("WAVECARD_") and "_TEST_" not in name]:
    del os.environ[name]
os.environ["WAVECARD_HOME"] = tempfile.mkdtemp(prefix="wavecard-tests-")
atexit.register(shutil.rmtree, os.environ["WAVECARD_HOME"], ignore_errors=True)

from dashboard.settings import *  # noqa: E402, F403
from dashboard.settings import DATABASES, WAVECARD_HOME  # noqa: E402

# A file, as in use: threads that share an in-memory database lock each other out differently.
DATABASES["default"]["TEST"] = {"NAME": str(WAVECARD_HOME / "test.sqlite3")}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
