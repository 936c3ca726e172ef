"""The failures of botocore and the refusals of S3, as `OSError`s that say what is wrong."""

import errno
import time
from typing import Any

import aiohttp
from botocore import exceptions as boto

from shardwright.model.wording import format_duration
from shardwright.storage.errors import Archived, MissingBucket, WrongClock
from shardwright.storage.remote.store import Transient, http_time, is_busy, not_found, replaced

_CLOCK_SKEW_ALLOWED = 15 * 60
_PASSING_CODES = {"RequestTimeout", "SlowDown", "BadDigest", "XAmzContentSHA256Mismatch", "InternalError"}
_CREDENTIAL_CODES = {"InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"}
_BROKEN_CONNECTION = (
    boto.ConnectionError,
    boto.HTTPClientError,
    boto.IncompleteReadError,
    boto.FlexibleChecksumError,
    aiohttp.ClientError,
    ConnectionError,
    TimeoutError,
)


def explain(error: Exception) -> OSError:
    cause = error.__cause__ if isinstance(error.__cause__, boto.ClientError) else error
    if isinstance(cause, boto.ClientError):
        return _refusal(cause.response)
    if isinstance(error, boto.NoCredentialsError | boto.PartialCredentialsError):
        advice = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
        return PermissionError(
            errno.EACCES, f"there are no credentials: {advice}, or FSSPEC_S3_ANON=true for public data"
        )
    if isinstance(error, boto.ParamValidationError) and "bucket name" in str(error):
        return MissingBucket(errno.EINVAL, "no bucket can have that name")
    if isinstance(error, _BROKEN_CONNECTION) and not isinstance(error, boto.SSLError):
        return Transient(str(error) or "the store did not answer in time")
    return error if isinstance(error, OSError) and error.errno else OSError(errno.EIO, str(error))


def _refusal(response: dict[str, Any]) -> OSError:
    code, status = response["Error"].get("Code", ""), response["ResponseMetadata"].get("HTTPStatusCode", 0)
    if code == "NoSuchBucket":
        return MissingBucket(errno.ENXIO, "there is no such bucket")
    if code in ("NoSuchKey", "404"):
        return not_found()
    if code == "InvalidRange":
        return replaced()
    if code == "InvalidObjectState":
        return Archived(errno.EIO, "it is in an archive tier, and has not been restored")
    headers = response["ResponseMetadata"].get("HTTPHeaders", {})
    skew = abs(time.time() - (http_time(headers.get("date")) or time.time()))
    # The answer to HEAD has no body, and so no code but its status.
    if code == "RequestTimeTooSkewed" or (code == "403" and skew > _CLOCK_SKEW_ALLOWED):
        by = f" by {format_duration(skew)}" if skew > 60 else ""
        return WrongClock(errno.EIO, f"this machine's clock differs from the store's{by}")
    # The store's own words are left out here, because they can quote a key or a token.
    if code in _CREDENTIAL_CODES:
        return PermissionError(errno.EACCES, f"the store refused the credentials ({code})")
    if status in (401, 403) and code != "QuotaExceeded":
        return PermissionError(errno.EACCES, f"the credentials are wrong, or do not allow this ({code})")
    words = f"the store answered {code}: {response['Error'].get('Message') or status}"
    if code == "QuotaExceeded" or status == 507:
        return OSError(errno.EDQUOT, words)
    if is_busy(status) or code in _PASSING_CODES:
        return Transient(words, headers=headers)
    return OSError(errno.EIO, words)
