"""Warns of unsafe settings. The dashboard, which reads the settings, registers the checks."""

import logging

from django.core import checks

logger = logging.getLogger(__name__)

TAG = "wavecard"


def warn() -> None:
    for warning in checks.run_checks(tags=[TAG], include_deployment_checks=True):
        logger.warning("%s %s", warning.msg, warning.hint, extra={"fields": {"check": warning.id}})
