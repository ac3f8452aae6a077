"""Opens a bucket with this machine's own credentials, which never travel with a job."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import botocore.config
import botocore.session
from obstore.store import S3Store, from_url

from ..errors import DsiError

# obstore's 30 s for a whole request is too short for large parts on a busy link.
_PATIENCE: Any = {"timeout": "10m", "read_timeout": "2m"}
# botocore renews temporary keys ten minutes before they end, at the latest.
_KEYS_LAST = timedelta(minutes=9)


def open_bucket(root: str) -> Any:
    """The obstore store at `scheme://bucket`."""
    scheme, _, name = root.partition("://")
    return _s3(name) if scheme == "s3" else from_url(root, client_options=_PATIENCE)


def _s3(name: str) -> S3Store:
    # obstore alone reads no profiles, and asks the metadata server even when told not to.
    session = botocore.session.Session()
    unsigned = botocore.config.Config(signature_version=botocore.UNSIGNED)
    place = session.create_client("s3", os.environ.get("AWS_REGION") or None, config=unsigned).meta
    options = _PATIENCE | {"allow_http": place.endpoint_url.startswith("http://")}
    if authorities := session.get_config_variable("ca_bundle"):
        options["root_certificate"] = Path(authorities).expanduser().read_bytes()
    config: Any = {"endpoint": place.endpoint_url.strip(), "region": place.region_name}
    config["disable_bulk_delete"] = True  # deletes go one to a request, which every server takes
    if os.environ.get("AWS_SKIP_SIGNATURE", "").lower() in ("true", "1"):
        return S3Store(name, config=config, client_options=options)
    if (credentials := session.get_credentials()) is None:
        raise DsiError(
            f"s3://{name}: no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
            "or AWS_PROFILE"
        )

    def current() -> Any:
        keys = credentials.get_frozen_credentials()
        return {  # a secret that was made with `echo` ends in a newline
            "access_key_id": keys.access_key.strip(),
            "secret_access_key": keys.secret_key.strip(),
            "token": keys.token and keys.token.strip(),
            "expires_at": datetime.now(UTC) + _KEYS_LAST,
        }

    current()  # an expired login is reported as that, not as a failed request
    return S3Store(name, config=config, client_options=options, credential_provider=current)
