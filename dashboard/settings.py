from pathlib import Path

from dashboard import environment as env

WAVECARD_HOME = env.home()
WAVECARD_URL = env.setting("URL").rstrip("/")
WAVECARD_BROKER_URL = env.setting("BROKER_URL", "memory://")
WAVECARD_SLOTS = int(env.number("SLOTS", 16, least=1))
WAVECARD_LEASE = env.number("LEASE", 60, least=1)
WAVECARD_SANDBOX = env.choice("SANDBOX", ["auto", "require", "off"])

SECRET_KEY = env.setting("SECRET_KEY") or (WAVECARD_HOME / "secret-key").read_text()
DATABASES = {"default": env.database(env.setting("DATABASE_URL"), WAVECARD_HOME)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
AUTH_USER_MODEL = "coordination.User"
USE_I18N = False
USE_TZ = True
TIME_ZONE = "UTC"

# A wheel carries the assets inside this package. A checkout has them at its root.
PACKAGE = Path(__file__).resolve().parent
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "coordination",
]
