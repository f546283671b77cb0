"""Django's settings.

Every command loads these, so what only a request needs (the admin's pages, the API) waits for `urls`.
"""

from datetime import timedelta
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from coordination.rules import limits
from dashboard import environment as env

WAVECARD_HOME = env.home()
WAVECARD_URL = env.origin("URL")
WAVECARD_OIDC = env.oidc()
WAVECARD_NOTIFY = env.setting("NOTIFY").split()
WAVECARD_BROKER_URL = env.broker()
WAVECARD_EMBEDDED = WAVECARD_BROKER_URL.startswith("memory:")
# Without a broker no message could reach another process, so none is sent and workers poll quickly.
WAVECARD_AFTER_COMMIT = "" if WAVECARD_EMBEDDED else "workers.wake_ups.publish"
WAVECARD_POLL = env.number("POLL", 0.2 if WAVECARD_EMBEDDED else 5, least=0.05)
WAVECARD_SLOTS = int(env.number("SLOTS", 16, least=1))
WAVECARD_LEASE = env.number("LEASE", 60, least=1)
WAVECARD_LOG = env.choice("LOG", ["text", "json"])
WAVECARD_SANDBOX = env.choice("SANDBOX", ["auto", "require", "off"])

_key = "" if env.only_looking else env.set_up_home(WAVECARD_HOME)
SECRET_KEY = env.setting("SECRET_KEY") or _key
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
    "coordination",
    "dashboard",
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_htmx",
    "template_partials",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "dashboard.errors.ExplainErrors",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "dashboard.accounts.middleware.SignInRequired",  # before the CSRF check, which reads the whole body
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "dashboard.urls"
WSGI_APPLICATION = "dashboard.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["template_partials.templatetags.partials"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "dashboard.pages.layout.context",
            ],
        },
    }
]

STATIC_URL = "/static/"
# The API's docs page needs ninja's files. As an installed app, ninja would be imported by every command.
_ninja = find_spec("ninja")
STATICFILES_DIRS = [ASSETS / "static", Path(str(_ninja and _ninja.origin)).with_name("static")]
WHITENOISE_USE_FINDERS = True  # nothing to collect
WHITENOISE_ALLOW_ALL_ORIGINS = False

# Signing in

LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "inbox"
LOGOUT_REDIRECT_URL = "sign-in"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_DISABLE_ACCESS_LOG = True
AXES_LOCKOUT_CALLABLE = "dashboard.accounts.views.locked_out"
# Not by address: behind a proxy everyone has the same one, and on loopback a process can pick any.
AXES_LOCKOUT_PARAMETERS = ["username"]
SILENCED_SYSTEM_CHECKS = ["axes.W006"]

# What a browser may do

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if _host := urlsplit(WAVECARD_URL).hostname:
    ALLOWED_HOSTS.append(f"[{_host}]" if ":" in _host else _host)
    CSRF_TRUSTED_ORIGINS = [WAVECARD_URL]
CSRF_FAILURE_VIEW = "dashboard.errors.stale_form"

# A browser sends a host's cookies to all its ports, so two dashboards would sign each other out.
_https = WAVECARD_URL.startswith("https:")
_instance = sha256(WAVECARD_URL.encode() or bytes(WAVECARD_HOME)).hexdigest()[:8]
SESSION_COOKIE_NAME = f"{'__Host-' if _https else ''}wavecard-{_instance}"
CSRF_COOKIE_NAME = f"{SESSION_COOKIE_NAME}-csrf"
SESSION_COOKIE_SAMESITE = CSRF_COOKIE_SAMESITE = "Strict"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _https
CSRF_COOKIE_HTTPONLY = True
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'none'"],
        "script-src": ["'self'"],
        "style-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "connect-src": ["'self'"],
        "form-action": ["'self'"],
        "base-uri": ["'none'"],
        "frame-ancestors": ["'none'"],
    }
}

# An upload is held in memory: spooled, each of its thousands of files would hold a descriptor open.
DATA_UPLOAD_MAX_MEMORY_SIZE = FILE_UPLOAD_MAX_MEMORY_SIZE = 256 * limits.MB
DATA_UPLOAD_MAX_NUMBER_FILES = limits.SNAPSHOT_FILES
DATA_UPLOAD_MAX_NUMBER_FIELDS = limits.ORDERS + 100

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"format": "%(levelname)s %(name)s: %(message)s"},
        "json": {"()": "dashboard.monitoring.logs.JsonLines"},
    },
    "filters": {"outage": {"()": "dashboard.monitoring.logs.OutageOnce"}},
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "formatter": WAVECARD_LOG},
        "nowhere": {"class": "logging.NullHandler"},
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR", "filters": ["outage"]},  # a refusal is told to whoever asked
        "django.security.DisallowedHost": {"handlers": ["nowhere"], "propagate": False},  # so is this
        "workers": {"level": "INFO" if WAVECARD_LOG == "json" else "WARNING"},  # a line for each attempt
        "psycopg": {"level": "ERROR"},  # it warns at each try; the worker says it once
        "waitress.queue": {"level": "ERROR"},
        "apprise": {"handlers": ["nowhere"], "propagate": False},  # it logs addresses, which hold secrets
    },
}
