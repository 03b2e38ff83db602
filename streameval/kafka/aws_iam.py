"""Amazon MSK's IAM login: an OAuth token that AWS's own signer makes from the usual AWS credentials."""

import os
import re
from functools import partial
from typing import Any

from streameval.errors import Failure, UsageError, needs_extra

MECHANISM = "AWS_MSK_IAM"  # Its name in AWS's documentation. librdkafka does not know it.


def with_login(settings: dict[str, Any]) -> dict[str, Any]:
    """The user's client settings, with this mechanism put in librdkafka's terms if they ask for it."""
    others = {key: value for key, value in settings.items() if key not in ("sasl.mechanism", "sasl.mechanisms")}
    if all(value.upper() != MECHANISM for key, value in settings.items() if key not in others):
        return settings
    region = _region(settings["bootstrap.servers"])
    _token(region)  # Called by the client, it could report a lack of credentials only as a timeout.
    login = {"sasl.mechanism": "OAUTHBEARER", "oauth_cb": partial(_token, region)}
    return {"security.protocol": "SASL_SSL"} | others | login


def _region(brokers: str) -> str:
    in_name = re.search(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com", brokers)
    if region := (in_name and in_name[1]) or os.getenv("AWS_REGION") or os.getenv("AWS_DEFAULT_REGION"):
        return region
    raise UsageError(f"{MECHANISM} needs the cluster's region, and --brokers does not name it; set AWS_REGION")


def _token(region: str, _config: object = None) -> tuple[str, float]:
    """A token, and when it expires in epoch seconds."""
    with needs_extra("aws", MECHANISM):
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
    try:
        token, expiry_ms = MSKAuthTokenProvider.generate_auth_token(region)
    except Exception as error:  # Without credentials it raises AttributeError. Another error's text may hold a secret.
        raise Failure(
            f"{MECHANISM} found no usable AWS credentials ({type(error).__name__}); give this machine or pod an IAM "
            "role, or set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        ) from None
    return token, expiry_ms / 1000
